package receipt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
)

const maxReceiptBytes = 1 << 30

// FileName is the name that the receipt's schema gives its file.
func (r *Receipt) FileName() string {
	for _, d := range manifest.Dialects() {
		if d.ReceiptSchema == r.Schema {
			return d.ReceiptFile
		}
	}
	return ""
}

// A NamedIntegrity is an Integrity and what it is of.
type NamedIntegrity struct {
	Of string
	Integrity
}

// Integrities lists the four in a fixed order.
func (r *Receipt) Integrities() []NamedIntegrity {
	return []NamedIntegrity{{"source", r.SourceIntegrity}, {"manifest", r.ManifestIntegrity},
		{"harness", r.HarnessIntegrity}, {"evidence", r.EvidenceIntegrity}}
}

var errNoReceipt = errors.New("the folder holds no receipt")

// read decodes the folder's receipt, and hashes the very bytes that it decoded.
func read(dir string) (*Receipt, digest.File, error) {
	for _, d := range manifest.Dialects() {
		file := digest.File{Path: digest.Name(d.ReceiptFile)}
		f, err := openLimited(dir, d.ReceiptFile, maxReceiptBytes)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		r, hashed := &Receipt{}, digest.NewWriter(io.Discard)
		if err == nil {
			err = json.UnmarshalRead(io.TeeReader(f, hashed), r)
			f.Close()
		}
		if err == nil && r.Schema != d.ReceiptSchema {
			err = fmt.Errorf("its schema is %q, and this version of qualify reads %q", r.Schema, d.ReceiptSchema)
		}
		if err != nil {
			return nil, file, fmt.Errorf("%s: %w", d.ReceiptFile, err)
		}
		file.Sum = hashed.Sum()
		return r, file, nil
	}
	return nil, digest.File{}, errNoReceipt
}

func openLimited(dir, name string, limit int64) (*os.File, error) {
	f, err := digest.Open(dir, name)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		f.Close()
		return nil, tooLarge(limit)
	}
	return f, nil
}

func readLimited(dir, name string, limit int64) ([]byte, error) {
	f, err := openLimited(dir, name, limit)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}
