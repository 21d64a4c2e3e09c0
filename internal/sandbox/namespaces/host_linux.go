package namespaces

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/confine"
)

// hostSetup is the supervisor's first message.
type hostSetup struct {
	Files       sandbox.Files
	LandlockABI int
}

// prepareHost turns the supervisor's mount namespace into what every box starts from: the host's files,
// with a small /dev.
func prepareHost(files sandbox.Files) error {
	m := mounter{}
	defer m.close()
	// What the host mounts later, as an automounter does when the harness looks a path up, still arrives.
	m.mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
	kept := map[string]int{}
	for _, pattern := range append([]string{"shm"}, confine.Devices...) {
		paths, _ := filepath.Glob("/dev/" + pattern)
		for _, path := range paths {
			kept[path] = m.clone(path)
		}
	}
	m.setAttr(unix.AT_FDCWD, "/", unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NODEV})
	m.mount("tmpfs", "/dev", "tmpfs", unix.MS_NOSUID, "mode=755")
	for path, fd := range kept {
		var st unix.Stat_t
		m.do("stat", path, func() error { return unix.Fstat(fd, &st) })
		m.attach(fd, path, st.Mode&unix.S_IFMT != unix.S_IFDIR)
	}
	for _, dir := range []string{"/dev/pts", "/dev/shm", privateDir} {
		m.mkdirAll(dir)
	}
	m.do("create", filesDir, func() error { return files.Write(filesDir) })
	for name, target := range map[string]string{"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0",
		"stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2", "ptmx": "pts/ptmx"} {
		m.do("link", name, func() error { return os.Symlink(target, "/dev/"+name) })
	}
	return m.err
}

// tmpfsHasXattrs is true from Linux 6.6 on. The supervisor's /dev is a tmpfs.
func tmpfsHasXattrs() bool {
	_, err := unix.Getxattr("/dev", "user.any", nil)
	return errors.Is(err, unix.ENODATA)
}
