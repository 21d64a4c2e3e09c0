//go:build !linux

package digest

import "golang.org/x/sys/unix"

func openAt(dir int, name string, flags int) (int, error) { return unix.Openat(dir, name, flags, 0) }
func fstat(fd int, st *unix.Stat_t) error                 { return unix.Fstat(fd, st) }
func read(fd int, buf []byte) (int, error)                { return unix.Read(fd, buf) }
func closeFile(fd int)                                    { _ = unix.Close(fd) }
