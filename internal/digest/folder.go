package digest

import "golang.org/x/sys/unix"

// OpenFolder opens the folder at path, which is no link, from the open folder parent. An os.File would double
// the system calls, and folders are a third of the work on a typical repository.
func OpenFolder(parent int, path string) (int, error) {
	return again(func() (int, error) {
		return unix.Openat(parent, path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	})
}

// ReadFolder lists the names in an open folder.
func ReadFolder(fd int) (names []string, err error) {
	buf := buffers.Get().(*[chunk]byte)
	defer buffers.Put(buf)
	for {
		n, err := again(func() (int, error) { return unix.ReadDirent(fd, buf[:]) })
		if n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}
