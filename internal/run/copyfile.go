package run

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const readOnly = 0o555

// copyBelow is copyEntry to an absolute path below a folder that stands for the host's root, with the folders on the
// way. It refuses a link among those that leads out: qualify would follow it to the host's own files.
func copyBelow(ctx context.Context, from, root, path string) error {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.MkdirAll(filepath.Dir("."+path), 0o755); err != nil {
		return err
	}
	return copyEntry(ctx, from, root+path, fs.ModePerm)
}

// copyEntry copies a file or link, or makes a folder. A file keeps its time, by which build tools go, and those
// of its permissions that are in mask.
func copyEntry(ctx context.Context, from, to string, mask fs.FileMode) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return os.MkdirAll(to, 0o755)
	case !info.Mode().IsRegular():
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()&mask)
	if err != nil {
		return err
	}
	if err := errors.Join(copyUntilDone(ctx, target, original), target.Close()); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

// copyUntilDone goes piece by piece, so that it can be stopped while the kernel still does the copying.
func copyUntilDone(ctx context.Context, to, from *os.File) error {
	const piece = 64 << 20
	for ctx.Err() == nil {
		_, err := io.CopyN(to, from, piece)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
