package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/qualify/qualify/internal/verdict"
)

// A workDir is the one temporary folder of a run. It is locked while in use, so a later run can tell
// that the owner of a leftover was killed.
type workDir struct {
	path string
	lock *os.File
}

func newWorkDir() (*workDir, error) {
	tmp, err := filepath.Abs(tempDir())
	if err == nil {
		tmp, err = filepath.EvalSymlinks(tmp)
	}
	if err != nil {
		return nil, err
	}
	prefix := "qualify-run-" + strconv.Itoa(os.Getuid()) + "-"
	leftovers, _ := fs.Glob(os.DirFS(tmp), prefix+"*")
	for _, name := range leftovers {
		if old, err := lockDir(filepath.Join(tmp, name)); err == nil {
			old.remove()
		}
	}
	for {
		path, err := os.MkdirTemp(tmp, prefix)
		if err != nil {
			return nil, err
		}
		dir, err := lockDir(path)
		if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist) {
			continue // another run took it for a leftover before it was locked
		}
		return dir, err
	}
}

func noRoom(err error) error {
	return &verdict.Refusal{Problem: "can't prepare a temporary folder: " + err.Error(),
		Hint: "set TMPDIR to a folder that is writable and has room"}
}

func lockDir(path string) (*workDir, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return &workDir{path, f}, nil
}

// TempDir makes a folder that goes with the sandbox, or with the next run if this one is killed.
func (s *Sandbox) TempDir() (string, error) { return os.MkdirTemp(s.dir.path, "out") }

func (d *workDir) remove() {
	RemoveTree(d.path)
	d.lock.Close()
}
