// Package bundle is the folder of a receipt: it seals, signs, reads, verifies, compares and merges one.
package bundle

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"html"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// Encoding returns the options for a receipt and its journal. Text from checks may hold any bytes.
func Encoding() json.Options {
	return json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// A Page renders report.html.
type Page func(w io.Writer, r *receipt.Receipt, dir string) error

// PageMark is the tag by which a page states its verdict, near its start, for verify to compare.
func PageMark(v verdict.Status) string {
	return `<meta name="qualify-verdict" content="` + html.EscapeString(string(v)) + `">`
}

// Seal completes the folder with the page, the sums, the signature if there is a signer, and last the receipt,
// whose name and hash it returns. Unless it returns them, it leaves none of these files behind.
func Seal(dir string, r *receipt.Receipt, m *manifest.Manifest, page Page, signer *Signer) (receipt.File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return receipt.File{}, fmt.Errorf("no receipt could be written: %w", err)
	}
	defer root.Close()
	s := sealer{root: root, receipt: r, file: receipt.File{Path: receipt.Name(m.Dialect.ReceiptFile)}}
	if err := s.write(page, signer); err != nil {
		for _, name := range []string{manifest.DraftFile, manifest.ReportFile, manifest.SumsFile, manifest.SignatureFile} {
			_ = root.Remove(name)
		}
		return receipt.File{}, fmt.Errorf("no receipt could be written in %s: %w", dir, err)
	}
	return s.file, s.unsigned
}

type sealer struct {
	root     *os.Root
	receipt  *receipt.Receipt
	file     receipt.File
	unsigned error
}

func (s *sealer) write(page Page, signer *Signer) error {
	r := s.receipt
	files, err := s.hashFiles()
	if err != nil {
		return err
	}
	r.SignedBy = signer.fingerprint()
	r.Report.Path = manifest.ReportFile
	r.Report.Sum, err = s.create(manifest.ReportFile, func(w io.Writer) error { return page(w, r, s.root.Name()) })
	if err != nil {
		return err
	}
	s.file.Sum, err = s.create(manifest.DraftFile, func(w io.Writer) error { return encode(w, r) })
	if err != nil {
		return err
	}
	sums := formatSums(append(files, r.Report, s.file))
	if max(s.file.Size, r.Journal.Size, int64(len(sums))) > maxRecordBytes {
		return fmt.Errorf("it would be %w, which verify reads; let the checks leave fewer files in {output}", errTooLarge)
	}
	if err := s.root.WriteFile(manifest.SumsFile, sums, 0o644); err != nil {
		return err
	}
	if err := s.sign(signer, sums); err != nil {
		return err
	}
	return s.root.Rename(manifest.DraftFile, string(s.file.Path))
}

func (s *sealer) create(name string, fill func(io.Writer) error) (receipt.Sum, error) {
	return Create(s.root, name, 0o644, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 64<<10)
		return cmp.Or(fill(buffered), buffered.Flush())
	})
}

// sign writes the signature. If ssh-agent has gone away, the receipt is still written, and verifies once it is signed.
func (s *sealer) sign(signer *Signer, sums []byte) error {
	if signer == nil {
		return nil
	}
	signature, err := signer.sign(sums)
	if err != nil {
		s.unsigned = fmt.Errorf("the receipt is written but not signed: %w\nhint: ssh-keygen -Y sign -n %s -f %s %s/%s",
			err, namespace, signer.path, s.root.Name(), manifest.SumsFile)
		return nil
	}
	return s.root.WriteFile(manifest.SignatureFile, signature, 0o644)
}

// hashFiles lists the folder's files with their hashes. It reads only those that the receipt can't vouch for:
// what somebody added during the run, or all of them if evidence was changed.
func (s *sealer) hashFiles() ([]receipt.File, error) {
	r := s.receipt
	present, err := listFiles(s.root.Name())
	if err != nil {
		return nil, err
	}
	recorded := recordedSums(r)
	var files []receipt.File
	var unread []string
	for _, name := range slices.Sorted(maps.Keys(present)) {
		sum, known := recorded[name]
		switch {
		case !present[name].IsRegular():
			_ = s.root.RemoveAll(name)
		case known && r.EvidenceIntegrity.Status != verdict.Failed:
			files = append(files, receipt.File{Path: receipt.Name(name), Sum: sum})
		default:
			unread = append(unread, name)
		}
	}
	for i, entry := range digest.Files(context.Background(), s.root.Name(), unread) {
		if entry.Err != nil {
			return nil, fmt.Errorf("%s: %w", unread[i], entry.Err)
		}
		file := receipt.File{Path: receipt.Name(unread[i]), Sum: entry.Sum}
		files = append(files, file)
		if _, known := recorded[unread[i]]; !known {
			r.UndeclaredFiles = append(r.UndeclaredFiles, receipt.UndeclaredFile{File: file})
		}
	}
	return files, nil
}

// recordedSums maps the receipt's files, and more, to their sums. A name with two sums gets one that matches no file.
func recordedSums(r *receipt.Receipt, more ...receipt.File) map[string]receipt.Sum {
	files := slices.Concat(r.Files(), r.Undeclared(), more)
	sums := make(map[string]receipt.Sum, len(files))
	for _, file := range files {
		if other, twice := sums[string(file.Path)]; twice && other != file.Sum {
			file.Sum = receipt.Sum{}
		}
		sums[string(file.Path)] = file.Sum
	}
	return sums
}

// encode indents the receipt, but keeps the entry of each pinned or loaded file on one line, for grep.
func encode(w io.Writer, r *receipt.Receipt) error {
	if err := json.MarshalWrite(lineJoiner{w}, r, Encoding(), jsontext.WithIndent(" ")); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

// JSON has no raw line break inside a string, so these replace only white space.
var entryBreaks = strings.NewReplacer("{\n     \"", `{"`, ",\n     \"", `, "`, "\n    }", "}")

// A lineJoiner takes the line breaks out of entries. The encoder writes each with the tokens around it.
type lineJoiner struct{ to io.Writer }

func (j lineJoiner) Write(p []byte) (int, error) {
	_, err := entryBreaks.WriteString(j.to, string(p))
	return len(p), err
}
