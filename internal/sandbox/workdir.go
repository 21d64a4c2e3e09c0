package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// A workDir is the one temporary folder of a run. It is locked while in use, so a later run can tell
// that the owner of a leftover was killed.
type workDir struct {
	path string
	lock *os.File
}

func newWorkDir(files map[string][]byte) (*workDir, error) {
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
		if err != nil {
			return nil, err
		}
		if err := dir.fill(files); err != nil {
			dir.remove()
			return nil, err
		}
		return dir, nil
	}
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

func (d *workDir) files() string { return filepath.Join(d.path, "files") }

// TempDir makes a folder that goes with the sandbox, or with the next run if this one is killed.
func (s *Sandbox) TempDir() (string, error) { return os.MkdirTemp(s.dir.path, "out") }

func (d *workDir) fill(files map[string][]byte) error {
	err := os.Mkdir(d.files(), 0o755)
	for name, data := range files {
		path := filepath.Join(d.files(), name)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o444))
	}
	return err
}

func (d *workDir) remove() {
	removeTree(d.path)
	d.lock.Close()
}

// removeTree also removes folders that a command left read-only, as Go's module cache does.
func removeTree(path string) {
	if os.RemoveAll(path) == nil {
		return
	}
	_ = filepath.WalkDir(path, func(p string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(p, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(path)
}
