package source

import (
	"maps"
	"os"
	"path/filepath"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
)

// PlaceOf is where a receipt's run had the paths of its manifest, with more moves that take precedence.
func PlaceOf(r *receipt.Receipt, more manifest.Moves) manifest.Place {
	place := manifest.Place{Was: string(r.ManifestPath), Now: string(r.ManifestPath), Moves: manifest.Moves{}}
	if r.RepeatOf != nil {
		place.Was = string(r.RepeatOf.FirstManifestPath)
		maps.Copy(place.Moves, r.RepeatOf.Moved)
	}
	maps.Copy(place.Moves, more)
	return place
}

// Locate works out where a receipt's paths are, given a folder that stands for the first source's work tree, for its
// root or for the manifest's folder: whichever finds most files. m has its paths as typed, and given are the user's moves.
func Locate(r *receipt.Receipt, m *manifest.Manifest, dir string, given manifest.Moves) manifest.Place {
	place := PlaceOf(r, given)
	place.Now = filepath.Join(dir, filepath.Base(place.Was))
	if len(r.SourceSnapshots) == 0 {
		return place
	}
	first := &r.SourceSnapshots[0]
	root := string(first.Root)
	if typed := m.Sources[0].Root; !manifest.HasVariable(typed) {
		root = manifest.Place{Was: place.Was, Now: place.Was}.Path(typed)
	}
	up := pathToTop(first)
	top := filepath.Join(root, up)
	candidates := []string{top, root}
	// A manifest beside the work tree is no candidate: "../tree" from dir could be the very tree that was qualified.
	if home := filepath.Dir(place.Was); within(home, top) || within(top, home) {
		candidates = []string{home, top, root}
	}
	most := 0
	for _, candidate := range candidates {
		here := func(path string) string {
			name, _ := filepath.Rel(candidate, path)
			return filepath.Join(dir, name)
		}
		if found := countPresent(here(root), first.Files); found > most {
			most = found
			place.Now = here(place.Was)
			for _, spelling := range []string{root, string(first.Root)} {
				place.Moves[filepath.Join(spelling, up)] = here(top)
				place.Moves[spelling] = here(root)
			}
		}
	}
	maps.Copy(place.Moves, given)
	maps.DeleteFunc(place.Moves, func(old, now string) bool { return old == now })
	return place
}

// countPresent counts how many of a sample of the files exist below root.
func countPresent(root string, files receipt.SourceFiles) (count int) {
	for i := 0; i < len(files); i += 1 + len(files)/100 {
		if _, err := os.Lstat(filepath.Join(root, files[i].Name)); err == nil {
			count++
		}
	}
	return count
}
