package sandbox

import "os"

// Self starts this program again.
var Self, _ = os.Executable()

// FDFolder lists this process's open files.
const FDFolder = "/dev/fd"

// tempDir isn't the usual TMPDIR, which leaves no room in the path of a check's Unix socket.
func tempDir() string { return "/private/tmp" }

func (d *workDir) shortPath() string { return d.path }
