package namespaces

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox"
)

// A mounter takes steps until one fails.
type mounter struct {
	err error
	fds []int
}

func (m *mounter) close() { sandbox.CloseAll(m.fds...) }

func (m *mounter) do(verb, path string, step func() error) {
	if m.err != nil {
		return
	}
	if err := step(); err != nil {
		m.err = fmt.Errorf("%s %s: %w", verb, path, err)
	}
}

func (m *mounter) keep(verb, path string, open func() (int, error)) (fd int) {
	m.do(verb, path, func() (err error) {
		if fd, err = open(); err == nil {
			m.fds = append(m.fds, fd)
		}
		return err
	})
	return fd
}

func (m *mounter) open(path string) int {
	return m.keep("open", path, func() (int, error) { return unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0) })
}

// clone copies the mounts at path, to be attached after path itself is covered.
func (m *mounter) clone(path string) int {
	return m.keep("bind", path, func() (int, error) {
		return unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	})
}

func (m *mounter) writableClone(path string) int {
	fd := m.clone(path)
	m.setAttr(fd, "", unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	return fd
}

// attach mounts a clone. In a private folder it makes the mount point first.
func (m *mounter) attach(fd int, path string, file bool) {
	m.mountPoint(path, file)
	m.do("attach", path, func() error { return unix.MoveMount(fd, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH) })
}

func (m *mounter) mountPoint(path string, file bool) {
	if !file {
		m.mkdirAll(path)
	} else if unix.Access(path, unix.F_OK) != nil {
		m.mkdirAll(filepath.Dir(path))
		m.do("create", path, func() error { return unix.Mknod(path, unix.S_IFREG|0o600, 0) })
	}
}

func (m *mounter) mkdirAll(path string) {
	m.do("create", path, func() error { return os.MkdirAll(path, 0o700) })
}

func (m *mounter) mount(source, path, fstype string, flags uintptr, options string) {
	m.do("mount", path, func() error { return unix.Mount(source, path, fstype, flags, options) })
}

// setAttr changes the mounts at path and below it; with no path, those of the clone fd.
func (m *mounter) setAttr(fd int, path string, attr unix.MountAttr) {
	m.do("restrict", path, func() error {
		return unix.MountSetattr(fd, path, unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, &attr)
	})
}

var mountPoints = sync.OnceValue(func() (points []string) {
	table, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 1 {
			// The kernel writes blanks and backslashes as octal escapes, which Go's strings share.
			point, _ := strconv.Unquote(`"` + strings.ReplaceAll(fields[1], `"`, `\"`) + `"`)
			points = append(points, point)
		}
	}
	return points
})
