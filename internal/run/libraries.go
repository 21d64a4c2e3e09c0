package run

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
)

// A library is one that the run built.
type library struct {
	path string // as the check saw it, or as the work tree would have it
	sum  receipt.Sum
}

// shadowedProgram returns a pinned program that has a namesake with other bytes on the check's PATH, or "". The
// system's own don't count, as a project's scripts are often called test or install.
func (e *execution) shadowedProgram(ctx context.Context) receipt.Name {
	for _, file := range e.view.Files {
		if file.Kind != receipt.Executable {
			continue
		}
		if dir := filepath.Dir(file.Name); filepath.Base(dir) != "bin" && !slices.Contains(e.sources.Tops(), dir) {
			continue
		}
		found, err := e.lookPath(filepath.Base(file.Name))
		if err != nil || slices.Contains([]string{"/bin", "/usr/bin"}, filepath.Dir(found)) {
			continue
		}
		if sum, err := digest.Path(ctx, source.RealPath(found)); err == nil && sum != file.Sum {
			return receipt.Name(file.Name)
		}
	}
	return ""
}

var linkerFlag = regexp.MustCompile(`(?:^|\s)-L\s*(/\S+)`)

// archiveFolders are those in which the environment offers the linker a static library. Each gets an overlay, as only
// that tells this check's opens from those of others.
func (e *execution) archiveFolders() (folders []string) {
	if !e.sandbox.Info().Overlays {
		return nil
	}
	named := filepath.SplitList(e.env["LIBRARY_PATH"])
	for _, match := range linkerFlag.FindAllStringSubmatch(e.env["LDFLAGS"], -1) {
		named = append(named, match[1])
	}
	for _, dir := range named {
		dir = source.RealPath(sandbox.Join(e.spec.Cwd, dir))
		if archives, _ := fs.Glob(os.DirFS(dir), "lib*.a"); archives != nil && e.view.Installed(dir) {
			folders = append(folders, dir)
		}
	}
	return folders
}

// shadowingLibraries lists the host's libraries that have the name of one that the run built, and other bytes: the
// static ones that were opened, and those on LD_LIBRARY_PATH, which the dynamic linker prefers to a program's own folder.
func (e *execution) shadowingLibraries(ctx context.Context) (shadows []receipt.Name) {
	folders := slices.Concat(filepath.SplitList(e.env["LD_LIBRARY_PATH"]), filepath.SplitList(e.env["DYLD_LIBRARY_PATH"]))
	if len(folders)+len(e.openedArchives) == 0 {
		return nil
	}
	for _, built := range e.builtLibraries(ctx) {
		if filepath.Ext(built.path) == ".a" {
			shadows = append(shadows, e.archivesInPlaceOf(ctx, built)...)
			continue
		}
		for _, dir := range folders {
			other := source.RealParent(filepath.Join(strings.TrimPrefix(sandbox.Join(e.cwd, dir), e.copy), filepath.Base(built.path)))
			if other == built.path {
				break
			}
			if !e.view.Shows(other) {
				continue
			}
			if sum, err := digest.Path(ctx, other); err == nil {
				if sum != built.sum {
					shadows = append(shadows, receipt.Name(other))
				}
				break
			}
		}
	}
	slices.Sort(shadows)
	return slices.Compact(shadows)
}

func (e *execution) archivesInPlaceOf(ctx context.Context, built library) (shadows []receipt.Name) {
	for _, archive := range e.openedArchives {
		if filepath.Base(archive) != filepath.Base(built.path) {
			continue
		}
		if sum, _ := digest.Path(ctx, archive); sum != built.sum {
			shadows = append(shadows, receipt.Name(archive))
		}
	}
	return shadows
}

// builtLibraries looks wherever the check could write, which is also where it got the builds' products.
func (e *execution) builtLibraries(ctx context.Context) (built []library) {
	root := strings.TrimSuffix(e.box.Root(), "/")
	places := append(e.box.Touched(), e.output.dir, e.box.Private(), e.copy)
	if e.sandbox.Info().Overlays {
		places = append(places, "/tmp")
	}
	for _, place := range source.Outermost(slices.DeleteFunc(places, func(place string) bool { return place == "" })) {
		_ = filepath.WalkDir(root+place, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || !isLibrary(entry.Name()) {
				return ctx.Err()
			}
			seenAs := strings.TrimPrefix(strings.TrimPrefix(path, root), e.copy)
			if _, err := os.Stat(seenAs); err == nil && e.view.Shows(seenAs) {
				return nil // the host's own
			}
			// A library's usual name is often a link to a file beside it.
			if file, err := os.OpenInRoot(filepath.Dir(path), entry.Name()); err == nil {
				defer file.Close()
				hashed := digest.NewWriter(io.Discard)
				_, _ = io.Copy(hashed, file)
				built = append(built, library{path: seenAs, sum: hashed.Sum()})
			}
			return nil
		})
	}
	return built
}

func isLibrary(name string) bool {
	return strings.HasPrefix(name, "lib") && (slices.Contains([]string{".a", ".so", ".dylib"}, filepath.Ext(name)) || strings.Contains(name, ".so."))
}
