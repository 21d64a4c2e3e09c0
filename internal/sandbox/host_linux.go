package sandbox

import (
	"os"
	"strconv"
)

// Self starts this program again, even where its file is hidden or has been replaced.
const Self = "/proc/self/exe"

// FDFolder lists this process's open files.
const FDFolder = "/proc/self/fd"

// FDPath names an open file, also when it has no other path here or that path is too long.
func FDPath(fd int) string { return FDFolder + "/" + strconv.Itoa(fd) }

func tempDir() string { return os.TempDir() }

// shortPath names the work folder in few enough bytes for a socket's address.
func (d *workDir) shortPath() string { return FDPath(int(d.lock.Fd())) }
