package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/digest"
)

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
	if i, ok := position(fs, name, File.name); ok {
		return fs[i], true
	}
	return File{}, false
}

func (fs Files) below(name string) Files { return below(fs, name, File.name) }

func (f File) name() string { return f.Name }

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
	*fs = (*fs)[:0]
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
		if !digest.IsSHA256(f.SHA256) { // it is written again unescaped, and an empty entry takes ten times its size in memory
			return fmt.Errorf("file %q has no SHA-256", f.Name)
		}
	}
	fs.sort()
	_, err := dec.ReadToken()
	return err
}
