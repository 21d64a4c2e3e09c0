package sandbox

import (
	"os"
	"strconv"

	"github.com/qualify/qualify/internal/verdict"
)

// self starts this program again, even where its file is hidden or has been replaced.
const self = "/proc/self/exe"

const fdFolder = "/proc/self/fd"

func init() {
	switch os.Args[0] {
	case supervisorName:
		os.Exit(supervise())
	case keeperName:
		os.Exit(keeper{launch: launchLandlocked, adopts: true, table: systemTable{}, patience: stopTimeout}.keep())
	case probeName:
		os.Exit(probeMain(os.Args[1:]))
	}
}

func newBackend(dir *workDir) (backend, error) {
	if _, err := os.Readlink(self); err != nil {
		return nil, &verdict.Refusal{Problem: "no sandbox can be set up here, as /proc is missing or covered",
			Hint: `mount it ("mount -t proc proc /proc"); no check runs without a sandbox`}
	}
	abi := landlockABI()
	b, err := newNamespaces(dir, abi)
	if err == nil {
		return b, nil
	}
	return newFallback(dir, abi, diagnose(err, readSetting))
}

func tempDir() string { return os.TempDir() }

// fdPath names an open file, also when it has no other path here or that path is too long.
func fdPath(fd int) string { return fdFolder + "/" + strconv.Itoa(fd) }

// shortPath names the work folder in few enough bytes for a socket's address.
func (d *workDir) shortPath() string { return fdPath(int(d.lock.Fd())) }
