package run

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/view"
)

// watchOpens listens on the folders of the tracked files, of other checks' files, and of static libraries.
func (e *execution) watchOpens() *view.Watcher {
	folders := map[string]string{}
	for _, dir := range e.view.Folders {
		folders[filepath.Join(e.treeRoot(), dir)] = dir
	}
	for name := range e.output.given {
		dir := filepath.Dir(filepath.Join(e.output.dir, name))
		folders[dir] = dir
	}
	for _, dir := range e.archiveFolders() {
		folders[filepath.Join(e.box.Root(), dir)] = dir
	}
	return view.Watch(folders)
}

// recordOpens notes the tracked files that were opened, each under the first source that has it.
func (e *execution) recordOpens(watcher *view.Watcher) {
	paths, complete := watcher.Stop()
	described := e.record.View
	if complete {
		described.Opens = receipt.OpensExact
	} else {
		e.noteLimit(receipt.LimitOpensNotRecorded.With(e.spec.ID))
	}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if file, tracked := e.view.Files.Find(path); tracked {
			e.opened = append(e.opened, file)
			i, name := sourceOf(e.receipt.SourceSnapshots, path)
			described.Sources[i].Opened = append(described.Sources[i].Opened, receipt.Name(name))
		} else if given, ok := e.output.given[strings.TrimPrefix(path, e.output.dir+"/")]; ok {
			described.ReadFrom = append(described.ReadFrom, given.by)
		} else if filepath.Ext(path) == ".a" && e.view.Installed(path) {
			e.openedArchives = append(e.openedArchives, path)
		}
	}
	slices.Sort(described.ReadFrom)
	described.ReadFrom = slices.Compact(described.ReadFrom)
}

// sourceOf returns the position of the snapshot that lists a tracked file, and the file's name there.
func sourceOf(snapshots []receipt.Snapshot, path string) (int, string) {
	for i := range snapshots {
		name, _ := filepath.Rel(string(snapshots[i].Root), path)
		_, pinned := snapshots[i].Files.Find(name)
		_, other := snapshots[i].OtherFiles.Find(name)
		if pinned || other {
			return i, name
		}
	}
	name, _ := filepath.Rel(string(snapshots[0].Root), path) // a trial's work in progress
	return 0, name
}

// mattered reports whether a check may have used a tracked file.
func (r *runner) mattered() func(path string) bool {
	opened := map[string]bool{}
	for c := range r.receipt.Selected {
		if c.View == nil || c.ExitCode == nil {
			continue
		}
		if c.View.Opens == receipt.OpensNotRecorded {
			return func(string) bool { return true }
		}
		for _, s := range c.View.Sources {
			for _, name := range s.Opened {
				opened[filepath.Join(string(s.Root), string(name))] = true
			}
		}
	}
	return func(path string) bool { return opened[path] }
}

// modifiedFiles lists the pinned files and declared inputs whose bytes the check left changed.
func (e *execution) modifiedFiles(ctx context.Context) ([]receipt.Name, error) {
	touched := e.box.Touched()
	if e.copy != "" {
		e.treeCopy.compare()
		touched = e.treeCopy.touched
	}
	var files receipt.SourceFiles
	for _, path := range touched {
		for _, file := range source.FilesBelow(e.view.Files, path) {
			if origin, _ := e.sources.Locate(file.Name); origin == receipt.OriginPinned {
				files = append(files, file)
			}
		}
		files = append(files, e.declaredInputsBelow(path)...)
	}
	files.Sort()
	files = slices.Compact(files)
	var modified []receipt.Name
	for i, entry := range digest.Files(ctx, e.treeRoot(), fromRoot(files.Names())) {
		if entry.Err != nil || entry.Sum != files[i].Sum {
			modified = append(modified, receipt.Name(e.secrets.Mask(files[i].Name)))
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return modified, nil
}

// declaredInputsBelow leaves out other checks' inputs, and the files that are merely named, as after "-o".
func (e *execution) declaredInputsBelow(path string) (files receipt.SourceFiles) {
	for _, file := range source.FilesBelow(e.sources.InputFiles(), path) {
		if e.view.Shows(file.Name) && !slices.Contains(e.view.Inputs, file.Name) {
			files = append(files, file)
		}
	}
	return files
}

// fromRoot makes absolute paths into names below the root folder.
func fromRoot(paths []string) []string {
	for i, path := range paths {
		paths[i] = path[1:]
	}
	return paths
}
