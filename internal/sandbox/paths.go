package sandbox

import (
	"os/exec"
	"path/filepath"
	"strings"
)

// LookPath finds a program as a shell in dir with this PATH would.
func LookPath(name, dir, pathList string) (string, error) {
	if strings.Contains(name, "/") {
		return exec.LookPath(Join(dir, name))
	}
	for _, folder := range filepath.SplitList(pathList) {
		if path, err := exec.LookPath(Join(dir, filepath.Join(folder, name))); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// Join leaves ".." to the kernel, which follows links first.
func Join(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// Within reports whether path is dir or lies below it. Both are clean and absolute.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}
