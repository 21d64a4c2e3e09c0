package manifest

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/receipt"
)

func (l *loader) parity(c *check) {
	for _, key := range slices.Concat([]string{"argv", "cwd", "loads", "produces", "exit_codes", "lineage"}, reportKeys) {
		if c.own(key) {
			l.fault(c.at(key), "doesn't belong in a parity check, which runs no command; move it to a check that this one needs")
		}
	}
	// These change nothing in a comparison, and come along when checks share an anchor.
	c.Env = nil
	c.PassEnv = nil
	c.Scratch = nil
	c.ControlPython = ""
	c.Network = receipt.DenyAll

	at := c.at("parity")
	p := c.Parity
	if len(c.Needs) == 0 {
		l.fault(c.at("needs"), "must list the checks that write the files to compare")
	}
	if len(p.Files) < 2 {
		l.fault(at.at("files"), "must list at least two files to compare")
	}
	for i, name := range p.Files {
		p.Files[i] = l.outputPath(at.at("files").item(i), name)
	}
	l.distinct(at.at("files"), p.Files)
	for i, pointer := range p.Pointers {
		if !jsontext.Pointer(pointer).IsValid() {
			l.fault(at.at("pointers").item(i), "%s must be a JSON pointer such as /metrics/0, with ~0 for ~ and ~1 for / in a key", quote(pointer))
		}
	}
	if p.Tolerance < 0 {
		l.fault(at.at("tolerance"), "can't be negative")
	}
}
