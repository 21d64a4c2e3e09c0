package sandbox

import (
	"os"
	"strconv"

	"github.com/qualify/qualify/internal/verdict"
)

// self starts this program again, even where its file is hidden or has been replaced.
const self = "/proc/self/exe"

func init() {
	switch os.Args[0] {
	case supervisorName:
		os.Exit(supervise())
	case probeName:
		os.Exit(probeMain(os.Args[1:]))
	}
}

func newBackend(dir *workDir) (backend, error) {
	b, err := newNamespaces(dir, landlockABI())
	if err != nil {
		return nil, &verdict.Refusal{Problem: "no sandbox can be set up here: " + err.Error(),
			Hint: "allow unprivileged user namespaces on this machine; no check runs without a sandbox"}
	}
	return b, nil
}

// fdPath names an open file, also when it has no other path here or that path is too long.
func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// shortPath names the work folder in few enough bytes for a socket's address.
func (d *workDir) shortPath() string { return fdPath(int(d.lock.Fd())) }
