package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/secret"
	"github.com/qualify/qualify/internal/source"
)

var credentialName = regexp.MustCompile(`(?i)token|secret|passw|credential|key`)

// secretsOf takes the values of pass_env, and of each ${NAME} whose name says that it is a credential.
// They count for every check, since one may print what another wrote.
func secretsOf(m *manifest.Manifest, sources []receipt.Snapshot) *secret.Set {
	names := map[string]bool{}
	for i := range m.Checks {
		maps.Copy(names, source.NewPathSet(m.Checks[i].PassEnv...))
	}
	for name := range m.Variables {
		if credentialName.MatchString(name) {
			names[name] = true
		}
	}
	// What the receipt holds anyway is no secret, such as a commit id that CI passes in.
	public := string(m.Bytes)
	for i := range sources {
		public += "\n" + sources[i].Revision
	}
	var values []string
	for name := range names {
		if value := os.Getenv(name); !strings.Contains(public, value) {
			values = append(values, value)
		}
	}
	return secret.NewSet(values)
}

// withoutSecrets masks the check's test report, and removes each other file that holds a secret: a masked copy
// of data or of a program would no longer be what the check made. It returns the files that remain.
func (e *execution) withoutSecrets(ctx context.Context, names []string) (clean []string, firstErr error) {
	if e.secrets.Empty() {
		return names, nil
	}
	for _, name := range names {
		bare, packed, err := e.findSecret(ctx, e.output.dir, name)
		if bare && !packed && err == nil && name == e.spec.JUnit {
			bare = false
			err = e.maskFile(ctx, name)
		}
		switch masked := e.secrets.Mask(name); {
		case err != nil:
			firstErr = cmp.Or(firstErr, fmt.Errorf("%s: %w", name, err))
		case bare || packed || masked != name:
			e.record.Withheld = append(e.record.Withheld, receipt.Name(masked))
		default:
			clean = append(clean, name)
			continue
		}
		_ = e.root.Remove(e.workPath(name))
	}
	kept := source.NewPathSet(clean...)
	listed := source.NewPathSet(names...)
	e.output.own = slices.DeleteFunc(e.output.own, func(name string) bool { return listed[name] && !kept[name] })
	return clean, firstErr
}

// findSecret reports whether a file holds a secret as it stands, and whether it holds one packed in an archive.
func (r *runner) findSecret(ctx context.Context, dir, name string) (bare, packed bool, err error) {
	file, err := bundle.FS(ctx, dir).Open(name)
	if err != nil {
		return false, false, err
	}
	defer file.Close()
	masked := r.secrets.NewWriter(io.Discard)
	size, err := io.Copy(masked, file)
	if err != nil {
		return false, false, err
	}
	packed, err = r.secrets.InArchive(ctx, file.(io.ReaderAt), size)
	return masked.Found, packed, err
}

func (e *execution) maskFile(ctx context.Context, name string) error {
	file, err := bundle.FS(ctx, e.output.dir).Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	draft := e.workPath("") + ".masked"
	_, err = bundle.Create(e.root, draft, 0o644, func(w io.Writer) error {
		masked := e.secrets.NewWriter(w)
		_, err := io.Copy(masked, file)
		return cmp.Or(err, masked.Flush())
	})
	if err != nil {
		return err
	}
	return e.root.Rename(draft, e.workPath(name))
}

// mayHoldSecret searches the files that a check left in the earlier receipt, whose run may have had other secrets.
func (p *rerun) mayHoldSecret(ctx context.Context, was *receipt.Check) bool {
	if p.secrets.Empty() {
		return false
	}
	return slices.ContainsFunc(slices.Concat(was.Files(), p.earlier.UndeclaredBy(was.ID)), func(file receipt.File) bool {
		name := string(file.Path)
		bare, packed, err := p.findSecret(ctx, p.earlier.Dir, name)
		return bare || packed || err != nil || p.secrets.Mask(name) != name
	})
}

// maskVerdict covers a secret that only decoding the evidence brought to light, such as one with colour codes in it.
func (e *execution) maskVerdict() {
	c := e.record
	c.Detail = e.secrets.Mask(c.Detail)
	c.EvidenceError = e.secrets.Mask(c.EvidenceError)
	if c.JUnit == nil {
		return
	}
	for i := range c.JUnit.Failures {
		failure := &c.JUnit.Failures[i]
		failure.Name = e.secrets.Mask(failure.Name)
		failure.Class = e.secrets.Mask(failure.Class)
		failure.Message = e.secrets.Mask(failure.Message)
	}
	for i := range c.JUnit.SkipReasons {
		skip := &c.JUnit.SkipReasons[i]
		skip.Reason = e.secrets.Mask(skip.Reason)
		skip.Example = e.secrets.Mask(skip.Example)
	}
}
