package run

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/verdict"
)

// A treeCopy stands in for overlays. It holds what a check sees of the work trees, and nothing else of them, and the
// check may write to it. One that a check has only added to serves the next check with the same view.
type treeCopy struct {
	root, key string
	stamps    map[string]copyStamp // as it was made, by the host's paths
	// added and touched are set by compare. Touched paths may have been changed or removed.
	added, touched []string
	compared       bool
}

// A copyStamp has the time of the last write too, as that is old in a copy, and the change time may be just now.
type copyStamp struct {
	inode            uint64
	mode             uint32
	written, changed unix.Timespec
}

// lacksOverlays reports whether the checks must run in copies, as some work tree can't be given an overlay.
func (r *runner) lacksOverlays() bool {
	if !r.sandbox.Info().Overlays {
		return true
	}
	spec := sandbox.Spec{Network: receipt.DenyAll}
	for _, top := range r.sources.Tops() {
		spec.Overlays = append(spec.Overlays, sandbox.Overlay{Path: top})
	}
	box, err := r.sandbox.Open(spec)
	if err != nil {
		return false // each check will report it
	}
	defer box.Close()
	return len(box.ReadOnly()) > 0
}

// enterCopy gives the check a copy, if it needs one, and leads its command there.
func (e *execution) enterCopy(ctx context.Context, spec *sandbox.Spec) error {
	if !e.usesCopies() {
		return nil
	}
	cwd := source.RealPath(e.spec.Cwd)
	key := fmt.Sprintf("%q %q %q %q %q", e.view.Reads, e.view.Shown(), e.spec.Scratch, e.spec.Inputs, e.viewCommand().Built)
	if !e.sources.IsTracked(cwd) {
		key += cwd
	}
	e.treeCopy = e.takeIdleCopy(key)
	if e.treeCopy == nil {
		root, err := e.sandbox.TempDir()
		if err != nil {
			return err
		}
		e.copy = root
		if err := e.fillCopy(ctx); err != nil {
			sandbox.RemoveTree(root)
			return err
		}
		e.treeCopy = &treeCopy{root: root, key: key}
		e.treeCopy.stamps = e.treeCopy.scan()
	}
	e.copy = e.treeCopy.root
	spec.Writable = append(spec.Writable, e.copy)
	for _, built := range e.builtBefore() {
		spec.Visible = append(spec.Visible, built.store)
	}
	spec.Writable = append(spec.Writable, e.ownBuildFolders()...)
	e.addOwnFolders()
	e.cwd = filepath.Join(e.copy, cwd)
	e.path = e.inCopy(e.path)
	for i, item := range e.argv {
		e.argv[i] = e.inCopy(item)
	}
	for name, value := range e.env {
		e.env[name] = e.inCopy(value)
	}
	return nil
}

// ownBuildFolders are the folders of products, in the copies where they were built, that no other check gets. A build
// such as CMake's has its tests run and write there.
func (e *execution) ownBuildFolders() (folders []string) {
	for _, build := range e.builds() {
		if e.sharesBuild(build) {
			continue
		}
		for _, o := range e.endedOutputs([]int{build}) {
			for _, path := range e.manifest.Checks[build].Products() {
				path = source.RealParent(path)
				if info, err := os.Lstat(o.products.store + path); err == nil && info.IsDir() && !e.sources.IsTracked(path) {
					folders = append(folders, o.products.store+path)
				}
			}
		}
	}
	return folders
}

// sharesBuild reports whether another check needs a build too.
func (e *execution) sharesBuild(build int) bool {
	for other := range e.manifest.Checks {
		if other != e.position && slices.Contains(e.needs(other), build) {
			return true
		}
	}
	return false
}

// pathStart finds the slash that starts an absolute path in a text, also in "-I/PATH" and in a "#!" line.
var pathStart = regexp.MustCompile(`(?:^|[\s:=,;"'(!]|(?:^|\s)-[A-Za-z])/`)

// inCopy makes the paths in a text that lead into the work trees lead to the check's copy.
func (e *execution) inCopy(text string) string {
	if e.copy == "" {
		return text
	}
	folders := e.sources.Tops()
	for _, src := range e.manifest.Sources {
		folders = append(folders, src.Root) // which may lead through a link
	}
	for _, match := range slices.Backward(pathStart.FindAllStringIndex(text, -1)) {
		start := match[1] - 1
		holdsPath := func(dir string) bool {
			rest, found := strings.CutPrefix(text[start:], dir)
			return found && (rest == "" || strings.ContainsAny(rest[:1], "/:,;\"') \t\n"))
		}
		// The output folder may itself lie in a work tree.
		if i := slices.IndexFunc(folders, holdsPath); i >= 0 && !holdsPath(e.output.dir) {
			text = text[:start] + e.copy + source.RealPath(folders[i]) + text[start+len(folders[i]):]
		}
	}
	return text
}

func (r *runner) takeIdleCopy(key string) *treeCopy {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, c := range r.idleCopies {
		if c.key == key {
			r.idleCopies = slices.Delete(r.idleCopies, i, i+1)
			return c
		}
	}
	return nil
}

// leaveCopy keeps or removes the check's copy. A build's stays as it is, since what the build made may hold the path
// at which it was made.
func (e *execution) leaveCopy() {
	if e.treeCopy == nil || len(e.spec.Produces) > 0 && e.needed[e.spec.ID] {
		return
	}
	cleanup := e.record.ProcessCleanup
	if cleanup == nil || cleanup.Status != verdict.Passed || !e.treeCopy.reset() {
		sandbox.RemoveTree(e.copy)
		return
	}
	e.mu.Lock()
	e.idleCopies = append(e.idleCopies, e.treeCopy)
	surplus := len(e.idleCopies) > e.Jobs
	oldest := e.idleCopies[0]
	if surplus {
		e.idleCopies = e.idleCopies[1:]
	}
	e.mu.Unlock()
	if surplus {
		sandbox.RemoveTree(oldest.root)
	}
}

// scan stamps all that the copy holds. Once it has stamps, it stays out of the folders that were added.
func (c *treeCopy) scan() map[string]copyStamp {
	stamps := make(map[string]copyStamp, len(c.stamps))
	_ = filepath.WalkDir(c.root, func(path string, entry fs.DirEntry, err error) error {
		name := path[len(c.root):]
		var st unix.Stat_t
		if err != nil || unix.Lstat(path, &st) != nil {
			delete(stamps, name)
			return nil //nolint:nilerr // it then counts as changed
		}
		stamp := copyStamp{inode: st.Ino, mode: uint32(st.Mode)} //nolint:unconvert // it is narrower on macOS
		if !entry.IsDir() {
			stamp.written = st.Mtim
			stamp.changed = st.Ctim
		}
		stamps[name] = stamp
		if _, known := c.stamps[name]; entry.IsDir() && c.stamps != nil && !known {
			return fs.SkipDir
		}
		return nil
	})
	return stamps
}

// compare finds what a check has done to the copy.
func (c *treeCopy) compare() {
	now := c.scan()
	for path, stamp := range c.stamps {
		if now[path] != stamp {
			c.touched = append(c.touched, path)
		}
		delete(now, path)
	}
	c.added = slices.Collect(maps.Keys(now))
	c.compared = true
}

// reset removes what a check has added, and reports whether the copy is then as it was made.
func (c *treeCopy) reset() bool {
	if !c.compared || len(c.touched) > 0 {
		return false
	}
	c.compared = false
	return !slices.ContainsFunc(c.added, func(path string) bool { return os.RemoveAll(c.root+path) != nil })
}
