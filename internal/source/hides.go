package source

import (
	"path"
	"slices"
)

// IsGit reports whether an entry of "reads" asks for the repository.
func IsGit(read string) bool { return path.Base(read) == ".git" }

// SeesGit reports whether a check with these "reads" sees the repository.
func SeesGit(reads []string) bool { return reads == nil || slices.ContainsFunc(reads, IsGit) }

// ReadsWithout returns the fewest paths that hold the revision's files in reads, but not the hidden ones, nor git's
// own unless reads asks for the repository. It also returns the hidden paths that no source has.
func (s *Set) ReadsWithout(reads, hidden []string) (narrowed, unknown []string) {
	if i := slices.IndexFunc(reads, IsGit); i >= 0 {
		narrowed = append(narrowed, reads[i])
	}
	known := PathSet{}
	for _, p := range s.Pins {
		root := string(p.Root)
		var names []string
		for _, typed := range hidden {
			if name, inRoot := relative(root, RealParent(typed)); inRoot && len(p.blobsBelow(name)) > 0 {
				names = append(names, name)
				known[typed] = true
			}
		}
		for _, name := range p.allBut(names, SeesGit(reads)) {
			narrowed = append(narrowed, overlaps(path.Join(root, name), reads)...)
		}
	}
	return narrowed, slices.DeleteFunc(slices.Clone(hidden), func(typed string) bool { return known[typed] })
}

// overlaps returns what a path has in common with reads: itself, or those of them that lie in it.
func overlaps(dir string, reads []string) (common []string) {
	for _, typed := range reads {
		read := RealPath(typed)
		if within(dir, read) {
			return []string{dir}
		}
		if within(read, dir) {
			common = append(common, read)
		}
	}
	return common
}

func (p *Pin) allBut(hidden []string, withGits bool) (names []string) {
	split := PathSet{".": true}
	for _, name := range hidden {
		for ; name != "."; name = path.Dir(name) {
			split[name] = true
		}
	}
	left := NewPathSet(hidden...)
	for rest := p.tree; len(rest) > 0; {
		name := rest[0].name
		for !split[path.Dir(name)] {
			name = path.Dir(name)
		}
		if isGits, _ := path.Match(".git*", name); (withGits || !isGits) && !left.Covers(name) {
			names = append(names, name)
		}
		rest = rest[max(1, len(p.blobsBelow(name))):]
	}
	return names
}
