package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/uptime"
)

// minCollectionTime keeps a short timeout from failing a check on a busy disk.
const minCollectionTime = 10 * time.Second

// collect records what the command left behind, which may take as long again as its timeout. The box is stopped.
// It returns false if the run was interrupted before that was done.
func (e *execution) collect(run context.Context, earlierFailures int) bool {
	afterInterrupt, cancel := uptime.WithGrace(run, grace)
	defer cancel()
	allowed := max(e.timeout(), minCollectionTime)
	ctx, cancel := uptime.WithTimeout(afterInterrupt, allowed)
	defer cancel()

	modified, modifiedErr := e.modifiedFiles(ctx)
	e.record.Modified = modified
	loadsErr := e.collectLoads(ctx)
	productsErr := e.collectProducts(ctx)
	filesErr := e.collectFiles(ctx)
	e.recordEvidence()
	e.recordOtherReports(ctx, earlierFailures)
	e.record.LeftMore = e.leftMore()
	if afterInterrupt.Err() != nil {
		return false
	}
	if ctx.Err() != nil {
		e.collectionError(fmt.Errorf("its files could not be hashed within %v: write less to {output}, or raise its timeout", allowed))
	}
	e.collectionError(cmp.Or(modifiedErr, loadsErr, productsErr, filesErr))
	return true
}

// collectFiles hashes the check's own files, and lets them join the receipt's folder. After an error it goes on
// with the other files, and returns the first.
func (e *execution) collectFiles(ctx context.Context) error {
	names, firstErr := e.listOutput()
	names, err := e.withoutSecrets(ctx, names)
	firstErr = cmp.Or(firstErr, err)
	e.output.joined = map[string]receipt.File{}
	declared := source.NewPathSet(e.spec.Evidence()...)
	for i, entry := range digest.Files(ctx, e.output.dir, names) {
		sum, err := entry.Regular()
		if err == nil {
			err = e.join(ctx, receipt.File{Path: receipt.Name(names[i]), Sum: sum}, declared[names[i]])
		}
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("%s: %w", names[i], err)
		}
	}
	return firstErr
}

// listOutput returns the regular files that the check wrote, and notes all else that it made.
func (e *execution) listOutput() (files []string, err error) {
	_ = os.Chmod(e.output.dir, 0o700) // some file systems have no modes
	root, err := os.OpenRoot(e.output.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	longest := bundle.MaxPath - len(e.claims.spare[e.position]+"/")
	var leftOut []string
	err = bundle.Walk(root, func(parent *os.Root, name string, entry fs.DirEntry) error {
		info, err := parent.Lstat(entry.Name())
		if err != nil {
			return err
		}
		restoreAccess(parent, info)
		switch {
		case len(name) > longest && info.IsDir(), e.output.isGiven(name, info):
			return nil
		case info.IsDir():
		case len(name) <= longest && info.Mode().IsRegular():
			files = append(files, name)
		default:
			leftOut = append(leftOut, name)
		}
		if len(e.output.dir+"/"+name) <= bundle.MaxPath && info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) == 0 {
			e.output.own = append(e.output.own, name)
		}
		return nil
	})
	e.noteLeftOut(leftOut)
	return files, err
}

// restoreAccess gives the owner back what a check took away. If it can't, the next step says so.
func restoreAccess(parent *os.Root, info fs.FileInfo) {
	access := fs.FileMode(0o400)
	if info.IsDir() {
		access = 0o700
	}
	if info.Mode()&access != access {
		_ = parent.Chmod(info.Name(), info.Mode().Perm()|access)
	}
}

func (e *execution) noteLeftOut(names []string) {
	if len(names) == 0 {
		return
	}
	declared := source.NewPathSet(e.spec.Evidence()...)
	var quoted []string
	for _, name := range names {
		if declared[name] {
			e.collectionError(fmt.Errorf("%s: %w", name, digest.ErrNotRegular))
		}
		quoted = append(quoted, strconv.Quote(e.secrets.Mask(name)))
	}
	e.noteLimit(receipt.LimitFilesLeftOut.With(e.spec.ID, plain.List(quoted)))
}

// workPath is where a file of the check's {output} lies, relative to the receipt's folder.
func (e *execution) workPath(name string) string {
	return path.Join(e.claims.workFolder, e.spec.ID, name)
}

// join moves a file into the receipt's folder, or copies it if later checks are to see it.
func (e *execution) join(ctx context.Context, file receipt.File, declared bool) error {
	written := string(file.Path)
	name := written
	if !declared {
		name = e.claims.place(e.position, written)
	}
	if err := e.transfer(ctx, file, name); err != nil {
		return err
	}
	file.Path = receipt.Name(name)
	e.output.joined[written] = file
	if declared {
		return nil
	}
	entry := receipt.UndeclaredFile{File: file, Check: e.spec.ID}
	if name != written {
		entry.WrittenAs = receipt.Name(written)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.receipt.UndeclaredFiles = append(e.receipt.UndeclaredFiles, entry)
	return nil
}

func (e *execution) transfer(ctx context.Context, file receipt.File, name string) error {
	if e.isUpstream() {
		return bundle.CopyFile(bundle.FS(ctx, e.output.dir), file, e.root, name)
	}
	from := e.workPath(string(file.Path))
	err := e.root.Rename(from, name)
	if errors.Is(err, fs.ErrNotExist) && e.root.MkdirAll(path.Dir(name), 0o755) == nil {
		return e.root.Rename(from, name)
	}
	return err
}

// recordEvidence enters what the check declared, whatever its verdict will be.
func (e *execution) recordEvidence() {
	c := e.record
	if file, ok := e.output.joined[e.spec.JUnit]; ok {
		c.JUnit = &receipt.JUnit{File: file}
	}
	if e.spec.GoTestJSON && c.Stdout != nil {
		c.JUnit = &receipt.JUnit{File: c.Stdout.File}
	}
	if file, ok := e.output.joined[e.spec.JSONEvidence]; ok {
		c.JSONEvidence = &file
	}
	artifacts := source.NewPathSet(e.spec.Artifacts...)
	for _, name := range e.spec.Evidence() {
		if file, ok := e.output.joined[name]; ok && artifacts[name] {
			c.Artifacts = append(c.Artifacts, file)
		}
	}
}

// leftMore reports whether the check made anything but its declared evidence and the folders for that.
func (e *execution) leftMore() bool {
	declared := map[string]bool{}
	for _, name := range e.spec.Evidence() {
		for ; name != "."; name = path.Dir(name) {
			declared[name] = true
		}
	}
	return slices.ContainsFunc(e.output.own, func(name string) bool { return !declared[name] })
}

// collectParity finds the files to compare. Each must come from exactly one of the checks upstream.
func (e *execution) collectParity() {
	e.record.Parity = &receipt.Parity{}
	for _, name := range e.spec.Parity.Files {
		files := e.upstreamFiles(name)
		switch {
		case len(files) == 0:
			e.collectionError(fmt.Errorf("%s was not written by a check that this one needs", name))
		case len(files) > 1 || string(files[0].Path) != name:
			e.collectionError(fmt.Errorf("%s is the name of several checks' files", name))
		default:
			e.record.Parity.Files = append(e.record.Parity.Files, files[0])
		}
	}
}

// upstreamFiles are the files and logs of the upstream checks that have this name.
func (e *execution) upstreamFiles(name string) (files []receipt.File) {
	for _, o := range e.endedOutputs(e.upstream(e.position)) {
		if file, ok := o.joined[name]; ok {
			files = append(files, file)
		} else if log := e.receipt.Checks[e.index[o.check]].Stdout; log != nil && string(log.Path) == name {
			files = append(files, log.File)
		}
	}
	return files
}
