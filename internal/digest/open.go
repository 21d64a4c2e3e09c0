package digest

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	errLink     = notRegular("a symbolic link")
	errNotLocal = errors.New("not a plain relative path")
)

type notRegular string

func (e notRegular) Error() string { return string(e) + ", not a regular file" }
func (notRegular) Unwrap() error   { return ErrNotRegular }

// A folderStack keeps the folders of the last name open, so that the kernel looks up one segment per file.
type folderStack struct {
	root  int
	path  string // of the innermost folder, with a trailing slash
	names []string
	fds   []int
}

// enter returns the open folder of name, and name's last segment.
func (s *folderStack) enter(name string) (int, string, error) {
	cut := strings.LastIndexByte(name, '/') + 1
	dir, base := name[:cut], name[cut:]
	if !plainSegment(base) {
		return 0, "", errNotLocal
	}
	for !strings.HasPrefix(dir, s.path) {
		s.pop()
	}
	for len(s.path) < len(dir) {
		segment, _, _ := strings.Cut(dir[len(s.path):], "/")
		if !plainSegment(segment) {
			return 0, "", errNotLocal
		}
		fd, err := OpenFolder(s.top(), segment)
		if err != nil {
			return 0, "", err
		}
		s.names, s.fds, s.path = append(s.names, segment), append(s.fds, fd), dir[:len(s.path)+len(segment)+1]
	}
	return s.top(), base, nil
}

func plainSegment(s string) bool {
	return s != "" && s != "." && s != ".." && strings.IndexByte(s, 0) < 0
}

func (s *folderStack) top() int {
	if len(s.fds) == 0 {
		return s.root
	}
	return s.fds[len(s.fds)-1]
}

func (s *folderStack) pop() {
	last := len(s.fds) - 1
	_ = unix.Close(s.fds[last])
	s.path = s.path[:len(s.path)-len(s.names[last])-1]
	s.names, s.fds = s.names[:last], s.fds[:last]
}

func (s *folderStack) close() {
	for len(s.fds) > 0 {
		s.pop()
	}
}

// openRegular never blocks, whatever has taken the file's place.
func (c *calls) openRegular(dir int, name string) (fd int, st unix.Stat_t, err error) {
	fd, err = again(func() (int, error) {
		return c.open(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC)
	})
	if errors.Is(err, unix.ELOOP) {
		err = errLink
	}
	if err != nil {
		return -1, st, err
	}
	if st, err = again(func() (unix.Stat_t, error) { return c.stat(fd) }); err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = ErrNotRegular
	}
	if err != nil {
		_ = c.close(fd)
		return -1, st, err
	}
	return fd, st, nil
}
