package source

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/receipt"
)

// AsUnpacked returns the snapshot that the folder at its root must match, if that is an archive of the revision.
// It lacks what the archive left out, and has the hashes of what it rewrote.
func AsUnpacked(ctx context.Context, s receipt.Snapshot) receipt.Snapshot {
	var unpacked receipt.Unpacked
	if s.Unpacked != nil {
		unpacked = *s.Unpacked
	}
	s.Unpacked = &unpacked
	s.Files = slices.Clone(s.Files)
	s.OtherFiles = slices.Clone(s.OtherFiles)
	dropAbsent(&s)
	allowed := rewritesOf(&s)
	for _, files := range []receipt.SourceFiles{s.Files, s.OtherFiles} {
		for i, file := range files {
			r := allowed[receipt.Name(file.Name)]
			if r == nil {
				continue
			}
			entry := hashFile(ctx, filepath.Join(string(s.Root), file.Name))
			now := SumOf(entry)
			if entry.Err == nil && now != file.FileSum && r.explains(&s, file, now) {
				files[i].FileSum = now
				unpacked.Rewritten = append(unpacked.Rewritten, receipt.Name(file.Name))
			}
		}
	}
	return s
}

// dropAbsent removes the files that the archive left out. A folder must be absent as a whole, or it has lost files.
func dropAbsent(s *receipt.Snapshot) {
	present := func(file receipt.SourceFile) bool {
		_, err := os.Lstat(filepath.Join(string(s.Root), file.Name))
		return err == nil
	}
	// Run in a folder of the work tree, "git archive" leaves out all above it.
	var above []receipt.Name
	for up := ".."; len(up) < len(pathToTop(s)); up += "/.." {
		above = append(above, receipt.Name(up))
	}
	absent := PathSet{}
	for _, name := range slices.Concat(above, s.Archive.LeavesOut, slices.Sorted(maps.Keys(s.Submodules))) {
		files := slices.Concat(FilesBelow(s.Files, string(name)), FilesBelow(s.OtherFiles, string(name)))
		if len(files) > 0 && !absent.Covers(string(name)) && !slices.ContainsFunc(files, present) {
			absent[string(name)] = true
			s.Unpacked.Absent = append(s.Unpacked.Absent, name)
		}
	}
	isAbsent := func(file receipt.SourceFile) bool { return absent.Covers(file.Name) }
	s.Files = slices.DeleteFunc(s.Files, isAbsent)
	s.OtherFiles = slices.DeleteFunc(s.OtherFiles, isAbsent)
}

// A rewrite is how one file of an archive may differ from the recorded one.
type rewrite struct {
	runBit, lineEndings, lfs bool
	substitutes              []receipt.Line
}

func rewritesOf(s *receipt.Snapshot) map[receipt.Name]*rewrite {
	all := map[receipt.Name]*rewrite{}
	of := func(name receipt.Name) *rewrite {
		all[name] = cmp.Or(all[name], &rewrite{})
		return all[name]
	}
	for _, name := range s.RunBitDiffers {
		of(name).runBit = true
	}
	for _, name := range slices.Concat(s.Converted, s.Archive.Converts) {
		of(name).lineEndings = true
	}
	for _, name := range s.Archive.LFS {
		of(name).lfs = true
	}
	for _, line := range s.Archive.Substitutes {
		r := of(line.Path)
		r.substitutes = append(r.substitutes, line)
	}
	return all
}

// explains reports whether undoing the rewrite gives the recorded file.
func (r *rewrite) explains(s *receipt.Snapshot, recorded receipt.SourceFile, now receipt.FileSum) bool {
	switch {
	case now.Kind == receipt.Link, now.Kind != recorded.Kind && !r.runBit:
		return false
	case now.Sum == recorded.Sum:
		return true
	case r.lfs:
		return digest.Bytes([]byte(lfsPointer(now.Sum))) == recorded.Sum
	case now.Size > maxTextBytes:
		return false
	}
	text := readText(string(s.Root), recorded.Name)
	candidates := [][]byte{text}
	// Git leaves a binary file alone, so other line endings there are damage.
	if r.lineEndings && !bytes.Contains(text, []byte{0}) {
		unix := bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		candidates = append(candidates, unix, bytes.ReplaceAll(unix, []byte("\n"), []byte("\r\n")))
	}
	return slices.ContainsFunc(candidates, func(text []byte) bool {
		return digest.Bytes(r.withPlaceholders(text, s.Revision)) == recorded.Sum
	})
}

// withPlaceholders puts back each line of which only the placeholders were replaced.
func (r *rewrite) withPlaceholders(text []byte, revision string) []byte {
	lines := bytes.Split(text, []byte("\n"))
	for _, original := range r.substitutes {
		if original.Number < 1 || original.Number > len(lines) {
			continue
		}
		parts := formatPlaceholder.Split(strings.ReplaceAll(string(original.Text), "$Format:%H$", revision), -1)
		for i, part := range parts {
			parts[i] = regexp.QuoteMeta(part)
		}
		if filled, _ := regexp.Match("^"+strings.Join(parts, ".*")+"$", lines[original.Number-1]); filled {
			lines[original.Number-1] = []byte(original.Text)
		}
	}
	return bytes.Join(lines, []byte("\n"))
}
