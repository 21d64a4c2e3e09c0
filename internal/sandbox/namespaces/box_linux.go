package namespaces

import (
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/helper"
)

// The files that the driver sends with a new box.
const (
	rootFile   = iota
	layersFile // the folder of the overlays' upper layers
)

type box struct {
	*helper.Box
	backend *backend
	view    *sandbox.View
	layout  *layout
	closed  sync.Once
}

func (*box) Private() string        { return privateDir }
func (*box) Env() map[string]string { return nil }
func (b *box) Root() string         { return pathOf(b.Opened.Files[rootFile]) }

func (b *box) Missed(mirror string) []string { return b.view.Missed(b.Sought(), homeDir, mirror) }

// Touched reads the overlays' upper layers, which hold nothing but changes.
func (b *box) Touched() (paths []string) {
	for i, m := range b.layout.Mounts {
		if m.Access != sandbox.Overlaid || b.Opened.ReadOnly[m.Path] != "" {
			continue
		}
		upper := filepath.Join(pathOf(b.Opened.Files[layersFile]), upperName(i))
		_ = filepath.WalkDir(upper, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.IsDir() && !isOpaque(path) {
				return nil
			}
			paths = append(paths, filepath.Join(m.Path, strings.TrimPrefix(path, upper)))
			if d != nil && d.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return paths
}

// isOpaque reports whether a folder was removed and made again, so that all that was in it is gone.
func isOpaque(dir string) bool {
	_, err := unix.Lgetxattr(dir, "user.overlay.opaque", nil)
	return err == nil
}

// Close keeps the helper of a deny_all box for the next one, as a new process and network namespace cost more than
// all the rest. Such a box can't change the network, and its processes, mounts and IPC objects end with it.
func (b *box) Close() {
	b.closed.Do(func() {
		if b.Release() && b.layout.Network == receipt.DenyAll {
			b.backend.keepHelper(b.Client)
		} else {
			b.Client.Exit()
		}
	})
}
