package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/realpath"
	"github.com/qualify/qualify/internal/receipt"
)

// An Input is an untracked file or folder that a check needs, by its bytes.
type Input struct {
	// Name and Files are relative to the manifest's folder, if they lie in it.
	Name  receipt.Name
	Files []receipt.File
	// Executables are those of them with a run bit, sorted.
	Executables []receipt.Name
	// Err says why the input is absent or unreadable, which blocks its checks. If reading it was
	// interrupted, it is the context's error.
	Err error

	real   []string // the files' real paths, without the first slash
	stamps map[receipt.Name]digest.Stamp
	links  []string // those that were followed inside it
}

// HashInput reads an input. It follows links, as model caches and data folders are often made of them.
func HashInput(ctx context.Context, path, manifestDir string) *Input {
	return readInput(ctx, path, manifestDir, digest.Hashes{SHA256: true, Fingerprint: true})
}

func readInput(ctx context.Context, path, manifestDir string, hashes digest.Hashes) *Input {
	name, ok := relative(manifestDir, path)
	if !ok {
		name = path
	}
	in := &Input{Name: receipt.Name(name), stamps: map[receipt.Name]digest.Stamp{}}
	real, err := realpath.Of(path)
	if err == nil {
		err = in.list(ctx, name, real, nil)
	}
	if err == nil && len(in.Files) == 0 {
		err = errors.New("it holds no file")
	}
	var mu sync.Mutex
	digest.Each(ctx, "/", in.real, hashes, func(i int, e digest.Entry) {
		mu.Lock()
		defer mu.Unlock()
		in.Files[i].Sum = e.Sum
		in.stamps[in.Files[i].Path] = e.Stamp
		if e.Mode&0o100 != 0 {
			in.Executables = append(in.Executables, in.Files[i].Path)
		}
		if e.Err != nil {
			err = fmt.Errorf("%s: %s", in.Files[i].Path, cause(e.Err))
		}
	})
	slices.Sort(in.Executables)
	if err := ctx.Err(); err != nil {
		return &Input{Err: err}
	}
	if err != nil {
		return &Input{Err: fmt.Errorf("input %s: %s", name, cause(err))}
	}
	return in
}

func (in *Input) list(ctx context.Context, name, real string, parents []string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	info, err := os.Stat(real)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		in.Files = append(in.Files, receipt.File{Path: receipt.Name(name)})
		in.real = append(in.real, real[1:])
		return nil
	}
	if slices.Contains(parents, real) {
		return nil // a link to a folder that is being listed already
	}
	entries, err := os.ReadDir(real)
	for _, entry := range entries {
		name := filepath.Join(name, entry.Name())
		path := filepath.Join(real, entry.Name())
		if entry.Type()&fs.ModeSymlink != 0 {
			in.links = append(in.links, path)
			path, err = realpath.Of(path)
			if err != nil {
				return fmt.Errorf("%s is a broken link", name)
			}
		}
		if err := in.list(ctx, name, path, append(parents, real)); err != nil {
			return err
		}
	}
	return err
}

// changes lists the files that differ in a later reading of the same input.
func (in *Input) changes(now *Input) (all differences) {
	for name, before := range in.stamps {
		if after, ok := now.stamps[name]; !ok {
			all.add(missing, string(name), "an input")
		} else if after != before {
			all.add(modified, string(name), "an input")
		}
	}
	for name := range now.stamps {
		if _, ok := in.stamps[name]; !ok {
			all.add(untracked, string(name), "added to an input")
		}
	}
	return all
}
