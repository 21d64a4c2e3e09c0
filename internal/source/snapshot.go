package source

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/digest"
)

// A Snapshot is the receipt's record of one source. Names are relative to Root.
type Snapshot struct {
	Root     digest.Name `json:"root"`
	Revision string      `json:"revision"`
	Paths    []string    `json:"paths"`
	Exclude  []string    `json:"exclude,omitzero"`
	// BoundElsewhere are the manifest, inputs and other sources that lie in this one. They are hashed on their own.
	BoundElsewhere []digest.Name          `json:"bound_elsewhere,omitzero"`
	Submodules     map[digest.Name]string `json:"submodules,omitzero"`
	// Converted files hold what a checkout writes, which isn't their blob: line endings, filters, Git LFS.
	Converted []digest.Name `json:"converted_at_checkout,omitzero"`
	// RunBitDiffers is allowed only where git's core.fileMode is off.
	RunBitDiffers []digest.Name `json:"run_bit_differs,omitzero"`
	Files         Files         `json:"files"`
	Bytecode      Files         `json:"generated_bytecode_inputs"`
}

// Files are sorted by name. In JSON they are an object from name to FileSum.
type Files []File

// A File is one file of a snapshot.
type File struct {
	Name string
	FileSum
}

// FileSum is a file's bytes and kind. For a link, the bytes are its text.
type FileSum struct {
	digest.Sum
	Kind string `json:"kind,omitzero"`
}

// The kinds of file besides the ordinary one.
const (
	Executable = "executable"
	Link       = "link"
)

func sumOf(e digest.Entry) FileSum {
	switch {
	case !e.Mode.IsRegular():
		return FileSum{e.Sum, Link}
	case e.Mode&0o100 != 0:
		return FileSum{e.Sum, Executable}
	}
	return FileSum{Sum: e.Sum}
}

// Find looks a file up by name.
func (fs Files) Find(name string) (File, bool) {
	if i, ok := search(fs, name, File.name); ok {
		return fs[i], true
	}
	return File{}, false
}

func (fs Files) below(name string) Files { return below(fs, name, File.name) }

func (f File) name() string { return f.Name }

// search finds a name in a list that is sorted by name.
func search[T any](sorted []T, name string, nameOf func(T) string) (int, bool) {
	return slices.BinarySearchFunc(sorted, name, func(item T, name string) int { return strings.Compare(nameOf(item), name) })
}

// below returns the file with this name, or the files in this folder.
func below[T any](sorted []T, name string, nameOf func(T) string) []T {
	if name == "." {
		return sorted
	}
	if i, ok := search(sorted, name, nameOf); ok {
		return sorted[i : i+1]
	}
	from, _ := search(sorted, name+"/", nameOf)
	to, _ := search(sorted, name+"0", nameOf) // the byte after the slash
	return sorted[from:to]
}

func (fs Files) names() []string {
	names := make([]string, len(fs))
	for i := range fs {
		names[i] = fs[i].Name
	}
	return names
}

func (fs Files) sort() {
	slices.SortFunc(fs, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
}

// MarshalJSONTo implements json.MarshalerTo.
func (fs Files) MarshalJSONTo(enc *jsontext.Encoder) error {
	err := enc.WriteToken(jsontext.BeginObject)
	var name []byte
	for i := 0; i < len(fs) && err == nil; i++ {
		name, _ = digest.Name(fs[i].Name).AppendText(name[:0])
		if err = enc.WriteToken(jsontext.String(string(name))); err == nil {
			err = json.MarshalEncode(enc, &fs[i].FileSum)
		}
	}
	return errors.Join(err, enc.WriteToken(jsontext.EndObject))
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (fs *Files) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if tok, err := dec.ReadToken(); err != nil || tok.Kind() != '{' {
		return errors.Join(err, errors.New("files must be an object"))
	}
	*fs = Files{}
	for dec.PeekKind() != '}' {
		tok, err := dec.ReadToken()
		if err != nil {
			return err
		}
		*fs = append(*fs, File{})
		f := &(*fs)[len(*fs)-1]
		if err := (*digest.Name)(&f.Name).UnmarshalText([]byte(tok.String())); err != nil {
			return err
		}
		if err := json.UnmarshalDecode(dec, &f.FileSum); err != nil {
			return err
		}
	}
	fs.sort()
	_, err := dec.ReadToken()
	return err
}

// under reports whether name is one of the paths, or lies below one.
func under[S ~string](name string, paths []S) bool {
	for _, p := range paths {
		if rest, ok := strings.CutPrefix(name, string(p)); p == "." || ok && (rest == "" || rest[0] == '/') {
			return true
		}
	}
	return false
}

// leftOut reports whether untracked files may stand at name.
func (s *Snapshot) leftOut(name string) bool {
	return under(name, s.Exclude) || under(name, s.BoundElsewhere)
}
