package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
)

// MaxPath is the longest name that sha256sum can open on Linux.
const MaxPath = 4095

// FS opens the regular files of a folder without following a link. Read fails once ctx has ended.
func FS(ctx context.Context, dir string) fs.FS { return folderFS{ctx: ctx, dir: dir} }

type folderFS struct {
	ctx context.Context
	dir string
}

func (f folderFS) Open(name string) (fs.File, error) {
	file, err := digest.Open(f.dir, name)
	if err != nil {
		return nil, err
	}
	return stoppableFile{File: file, Seeker: file, ReaderAt: file, ctx: f.ctx}, nil
}

type stoppableFile struct {
	fs.File
	io.Seeker
	io.ReaderAt
	ctx context.Context
}

func (f stoppableFile) Read(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	return f.File.Read(p)
}

// Walk visits all that is below root, each folder before its content. parent is the folder that holds the entry.
// It differs from fs.WalkDir in taking names that aren't UTF-8, and paths of any length.
func Walk(root *os.Root, visit func(parent *os.Root, name string, entry fs.DirEntry) error) error {
	var walk func(dir *os.Root, prefix string) error
	walk = func(dir *os.Root, prefix string) error {
		entries, err := fs.ReadDir(dir.FS(), ".")
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name := path.Join(prefix, entry.Name())
			err := visit(dir, name, entry)
			if errors.Is(err, fs.SkipDir) || err == nil && !entry.IsDir() {
				continue
			}
			if err != nil {
				return err
			}
			sub, err := dir.OpenRoot(entry.Name())
			if err != nil {
				return err
			}
			if err := errors.Join(walk(sub, name), sub.Close()); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(root, "")
}

// listFiles names all that is below dir and isn't a folder. An archive may drop or keep an empty one.
func listFiles(dir string) (map[string]fs.FileMode, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	types := map[string]fs.FileMode{}
	err = Walk(root, func(_ *os.Root, name string, entry fs.DirEntry) error {
		if entry.IsDir() && len(name) <= MaxPath {
			return nil
		}
		types[name] = entry.Type()
		return fs.SkipDir
	})
	return types, err
}

// Create writes a new file with its parent folders, and hashes it. After an error the file isn't there.
func Create(root *os.Root, name string, mode fs.FileMode, fill func(io.Writer) error) (receipt.Sum, error) {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return receipt.Sum{}, err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return receipt.Sum{}, err
	}
	hashed := digest.NewWriter(file)
	err = fill(hashed)
	if err == nil && name == manifest.DraftFile {
		err = file.Sync() // or a crash could leave its final name on half of it
	}
	if err := errors.Join(err, file.Close()); err != nil {
		_ = root.Remove(name)
		return receipt.Sum{}, err
	}
	return hashed.Sum(), nil
}

// CopyFile copies a file to a new one below root, unless its bytes aren't the recorded ones.
func CopyFile(from fs.FS, file receipt.File, root *os.Root, name string) error {
	source, err := from.Open(string(file.Path))
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	sum, err := Create(root, name, info.Mode().Perm(), func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
	if err == nil && sum != file.Sum {
		_ = root.Remove(name)
		return fmt.Errorf("%s has changed since it was recorded", file.Path)
	}
	return err
}
