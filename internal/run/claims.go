package run

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/qualify/qualify/internal/manifest"
)

// claims decide the names under which the checks' files join the receipt's folder, so that none replaces another.
// They ignore case, as the folder may be unpacked on a file system that does.
type claims struct {
	// workFolder holds each check's own output folder during the run.
	workFolder string

	mu      sync.Mutex
	files   map[string][]int // the checks that may still put a file there
	folders map[string]bool
	spare   []string // by check, the folder for its files whose names are taken
}

// newClaims reserves qualify's own names and all declared evidence. A file that a parity check compares is
// kept for the checks upstream of it.
func newClaims(m *manifest.Manifest, upstream func(int) []int) *claims {
	c := &claims{files: map[string][]int{}, folders: map[string]bool{}}
	for name := range m.ReservedNames() {
		c.reserve(name)
	}
	for i := range m.Checks {
		for _, name := range m.Checks[i].Evidence() {
			c.reserve(name)
		}
	}
	for i := range m.Checks {
		if m.Checks[i].Parity == nil {
			continue
		}
		for _, name := range m.Checks[i].Parity.Files {
			if c.isFree(name) {
				c.reserve(name, upstream(i)...)
			}
		}
	}
	c.workFolder = c.reserveLike("_work")
	for i := range m.Checks {
		c.spare = append(c.spare, c.reserveLike(m.Checks[i].ID+"_files"))
	}
	return c
}

func (c *claims) reserve(name string, owners ...int) {
	name = strings.ToLower(name)
	c.files[name] = owners
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		c.folders[dir] = true
	}
}

// reserveLike lengthens the name until it is free.
func (c *claims) reserveLike(name string) string {
	for !c.isFree(name) {
		name += "_"
	}
	c.reserve(name)
	return name
}

func (c *claims) isFree(name string) bool {
	name = strings.ToLower(name)
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if _, taken := c.files[dir]; taken {
			return false
		}
	}
	return !c.folders[name]
}

// place returns the name in the receipt's folder for a file that a check wrote, but didn't declare.
func (c *claims) place(check int, name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isFree(name) && !slices.Contains(c.files[strings.ToLower(name)], check) {
		return c.spare[check] + "/" + name
	}
	c.reserve(name)
	return name
}
