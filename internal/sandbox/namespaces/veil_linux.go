package namespaces

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A veil is the layer of an overlay that holds its Hide and Links. A large source has thousands of folders to
// hide, so each veil is made once and all boxes share it. They lie in the folder that each box covers with its own.
type veils struct{ byContent sync.Map }

// prepare gives the layout's mounts their veils. The calling thread is still in the supervisor's mount namespace.
func (v *veils) prepare(l *layout) (err error) {
	for i := range l.Mounts {
		m := &l.Mounts[i]
		if len(m.Hide)+len(m.Links) == 0 {
			continue
		}
		key := m.Path + "\x00" + strings.Join(m.Hide, "\x00") + fmt.Sprintf("\x00%q", m.Links)
		once, _ := v.byContent.LoadOrStore(key, sync.OnceValues(m.makeVeil))
		if m.veil, err = once.(func() (string, error))(); err != nil {
			return fmt.Errorf("prepare %s: %w", m.Path, err)
		}
	}
	return nil
}

func (m *mount) makeVeil() (string, error) {
	dir, err := os.MkdirTemp(privateDir, "veil")
	if err != nil {
		return "", err
	}
	for _, name := range m.Hide {
		// Device 0:0 is overlayfs's whiteout. Two sources may hide the same folder.
		if hideErr := errors.Join(mirror(m.Path, dir, filepath.Dir(name)),
			unix.Mknod(filepath.Join(dir, name), unix.S_IFCHR, 0)); !errors.Is(hideErr, fs.ErrExist) {
			err = errors.Join(err, hideErr)
		}
	}
	for name, target := range m.Links {
		err = errors.Join(err, mirror(m.Path, dir, filepath.Dir(name)), unix.Symlink(target, filepath.Join(dir, name)))
	}
	return dir, err
}

// mirror makes dir in the upper layer, with the permissions that it has in the lower one.
func mirror(lower, upper, dir string) error {
	path := filepath.Join(upper, dir)
	if unix.Access(path, unix.F_OK) == nil {
		return nil
	}
	if dir != "." {
		if err := mirror(lower, upper, filepath.Dir(dir)); err != nil {
			return err
		}
	}
	var st unix.Stat_t
	return errors.Join(unix.Stat(lower+"/"+dir, &st), unix.Mkdir(path, 0), unix.Chmod(path, st.Mode&0o7777))
}
