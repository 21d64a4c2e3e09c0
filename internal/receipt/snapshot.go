package receipt

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Snapshot is the receipt's record of one source. Names are relative to Root.
type Snapshot struct {
	Root     Name     `json:"root"`
	Revision string   `json:"revision"`
	Paths    []string `json:"paths"`
	Exclude  []string `json:"exclude,omitzero"`
	// BoundElsewhere are the manifest, inputs, tools, products and other sources that lie in this one.
	BoundElsewhere []Name          `json:"bound_elsewhere,omitzero"`
	Submodules     map[Name]string `json:"submodules,omitzero"`
	// AbsentSubmodules are named by "exclude" and weren't checked out. Each has the commit that the revision names.
	AbsentSubmodules map[Name]string `json:"absent_submodules,omitzero"`
	// Converted files differ from their blob only as git converts them: line endings, filters, Git LFS.
	Converted []Name `json:"converted_at_checkout,omitzero"`
	// RunBitDiffers is allowed only where git's core.fileMode is off.
	RunBitDiffers []Name `json:"run_bit_differs,omitzero"`
	// OnDisk has the work tree's form of each file whose line endings or run bit weren't those of a fresh clone.
	// The checks got the clone's, which Files and OtherFiles have.
	OnDisk SourceFiles `json:"on_disk,omitzero"`
	// EditedOutside are the OtherFiles that the work tree had edited or lacked. The checks got the revision's.
	EditedOutside []Name      `json:"edited_outside,omitzero"`
	Archive       Archive     `json:"archive,omitzero"`
	Unpacked      *Unpacked   `json:"unpacked,omitzero"`
	Files         SourceFiles `json:"files"`
	// OtherFiles are the tracked files outside Paths, also above Root, that a check could see.
	OtherFiles SourceFiles `json:"other_files,omitzero"`
	// WholeTree says that the snapshots list every file of the revision, which "reads" or a hidden edit can prevent.
	WholeTree bool `json:"whole_tree,omitzero"`
	// Bytecode is empty, as no check sees any. The first release hashed what stood beside the sources.
	Bytecode SourceFiles `json:"generated_bytecode_inputs"`
}

// SourceFiles are sorted by name. In JSON they are an object from name to FileSum.
type SourceFiles []SourceFile

// A SourceFile is one file of a snapshot.
type SourceFile struct {
	Name string
	FileSum
}

// FileSum is a file's bytes and kind. For a link, the bytes are its text.
type FileSum struct {
	Sum
	Kind string `json:"kind,omitzero"`
}

// The kinds of file besides the ordinary one.
const (
	Executable = "executable"
	Link       = "link"
)

// Find looks a file up by name.
func (fs SourceFiles) Find(name string) (SourceFile, bool) {
	i, ok := slices.BinarySearchFunc(fs, name, func(f SourceFile, name string) int { return strings.Compare(f.Name, name) })
	if ok {
		return fs[i], true
	}
	return SourceFile{}, false
}

// Names lists the files' names.
func (fs SourceFiles) Names() []string {
	names := make([]string, len(fs))
	for i := range fs {
		names[i] = fs[i].Name
	}
	return names
}

// Sort puts the files in the order that Find needs.
func (fs SourceFiles) Sort() {
	slices.SortFunc(fs, func(a, b SourceFile) int { return strings.Compare(a.Name, b.Name) })
}

// MarshalJSONTo implements json.MarshalerTo.
func (fs SourceFiles) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for i := range fs {
		if err := json.MarshalEncode(enc, (*Name)(&fs[i].Name)); err != nil {
			return err
		}
		if err := json.MarshalEncode(enc, &fs[i].FileSum); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (fs *SourceFiles) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if tok, err := dec.ReadToken(); err != nil || tok.Kind() != '{' {
		return errors.Join(err, errors.New("files must be an object"))
	}
	*fs = (*fs)[:0]
	for dec.PeekKind() != '}' {
		var f SourceFile
		if err := json.UnmarshalDecode(dec, (*Name)(&f.Name)); err != nil {
			return err
		}
		if err := json.UnmarshalDecode(dec, &f.FileSum); err != nil {
			return err
		}
		if !IsSHA256(f.SHA256) {
			return fmt.Errorf("file %q has no SHA-256", f.Name)
		}
		*fs = append(*fs, f)
	}
	fs.Sort()
	_, err := dec.ReadToken()
	return err
}
