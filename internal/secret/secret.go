// Package secret keeps values from the caller's environment out of a receipt.
package secret

import (
	"bytes"
	"encoding/base64"
	"io"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// minLength is the shortest value that counts. Shorter ones, such as "1" or "true", occur in any log.
const minLength = 8

// A Set holds the spellings of some secrets. The zero Set masks nothing.
type Set struct {
	spellings [][]byte
	pieces    map[[minLength]byte][]position
	// longest is the most bytes that it takes to recognize one.
	longest int
}

// NewSet takes the values that are secrets: those that are neither short nor paths on this machine.
func NewSet(values []string) *Set {
	var texts []string
	for _, value := range values {
		for _, part := range secretParts(value) {
			texts = append(texts, spellings(part)...)
		}
	}
	slices.Sort(texts)
	s := &Set{pieces: map[[minLength]byte][]position{}}
	for _, text := range slices.Compact(texts) {
		s.spellings = append(s.spellings, []byte(text))
		s.indexPieces([]byte(text))
		s.longest = max(s.longest, len(text)+2*minLength+maxEscape) // with the marks of a cut, and half an escape
	}
	return s
}

// secretParts are the value, and the parts of it that programs print alone: each line, a URL's password,
// and the credentials in JSON.
func secretParts(value string) []string {
	if isPath(value) {
		return nil
	}
	parts := []string{value}
	for line := range strings.Lines(value) {
		parts = append(parts, strings.TrimSpace(line))
	}
	parts = append(parts, passwordOf(value))
	var document any
	if json.Unmarshal([]byte(value), &document) == nil {
		parts = append(parts, credentialsIn(document, "")...)
	}
	return slices.DeleteFunc(parts, func(part string) bool { return len(part) < minLength })
}

func passwordOf(address string) (password string) {
	if u, err := url.Parse(address); err == nil {
		password, _ = u.User.Password()
	}
	return password
}

var (
	credentialKey = regexp.MustCompile(`(?i)token|secret|pass|pwd|credential|key|auth`)
	publicKey     = regexp.MustCompile(`(?i)(ur[il]|endpoint|domain|type|method|name)$`)
)

// credentialsIn goes by the keys of JSON, since its other strings, such as "service_account", occur in honest files.
func credentialsIn(value any, key string) (parts []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			parts = append(parts, credentialsIn(member, key)...)
		}
	case []any:
		for _, item := range value {
			parts = append(parts, credentialsIn(item, key)...)
		}
	case string:
		if key == "" || credentialKey.MatchString(key) && !publicKey.MatchString(key) {
			return secretParts(value)
		}
		return []string{passwordOf(value)}
	}
	return parts
}

// isPath also accepts a search path, of which one folder must exist.
func isPath(value string) bool {
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	paths := filepath.SplitList(value)
	isRelative := func(path string) bool { return path != "" && !filepath.IsAbs(path) && !exists(path) }
	return exists(value) || !slices.ContainsFunc(paths, isRelative) && slices.ContainsFunc(paths, exists)
}

// spellings are the ways in which tracebacks, shells, JSON, URLs and headers write a text. The escapings add to each.
func spellings(text string) []string {
	inQuery := strings.ReplaceAll(text, " ", "+")
	inQuotes := withoutQuotes(strconv.Quote(text))
	inASCII := withoutQuotes(strconv.QuoteToASCII(text)) // as by Python's ascii
	inApostrophes := strings.ReplaceAll(inQuotes, `\"`, `"`)
	literals := []string{text, inQuery, inQuotes, inASCII, inApostrophes, strings.ReplaceAll(inApostrophes, "'", `\'`)}
	all := slices.Concat(literals, inShell(text), inBase64(text))
	for _, charset := range charsets {
		if encoded, err := charset.NewEncoder().String(text); err == nil {
			all = append(all, encoded)
		}
	}
	return all
}

var charsets = []encoding.Encoding{
	unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	charmap.Windows1252,
}

// inShell has the text between single quotes, between double quotes, and as printf's %q writes it.
func inShell(text string) []string {
	return []string{
		strings.ReplaceAll(text, "'", `'\''`),
		strings.ReplaceAll(text, "'", `'"'"'`),
		specialInQuotes.ReplaceAllString(text, `\$0`),
		specialInShell.ReplaceAllString(text, `\$0`),
	}
}

var (
	specialInQuotes = regexp.MustCompile("[\"$`\\\\]")
	specialInShell  = regexp.MustCompile("[][ !\"$&'()*,;<>?^`{|}\\\\]")
)

func withoutQuotes(quoted string) string { return quoted[1 : len(quoted)-1] }

// inBase64 also has the text as part of a longer one, such as "user:token". Base64 takes three bytes at a time, so
// there are three alignments. The characters at either end depend on the neighbours, and are left out.
func inBase64(text string) []string {
	all := []string{base64.RawStdEncoding.EncodeToString([]byte(text))}
	for skip := range 3 {
		whole := (len(text) - skip) / 3 * 3
		all = append(all, base64.RawStdEncoding.EncodeToString([]byte(text[skip:skip+whole])))
	}
	return all
}

// Empty reports whether there is nothing to mask.
func (s *Set) Empty() bool { return len(s.spellings) == 0 }

// Mask returns text with stars in place of each secret.
func (s *Set) Mask(text string) string {
	var masked strings.Builder
	w := s.NewWriter(&masked)
	_, _ = w.Write([]byte(text))
	_ = w.Flush()
	return masked.String()
}

// cover puts stars into masked wherever raw holds a secret, and reports whether it holds one.
func (s *Set) cover(raw, masked []byte) (found bool) {
	for _, spelling := range s.spellings {
		for at := range occurrences(raw, spelling) {
			star(masked[at : at+len(spelling)])
			found = true
		}
	}
	return s.coverShortened(raw, masked) || found
}

// occurrences yields each offset at which text holds part, also those that overlap.
func occurrences(text, part []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; from++ {
			offset := bytes.Index(text[from:], part)
			from += offset
			if offset < 0 || !yield(from) {
				return
			}
		}
	}
}

// star leaves line breaks, and zero bytes, so that a file in UTF-16 remains valid.
func star(text []byte) {
	for i, b := range text {
		if b != 0 && b != '\n' {
			text[i] = '*'
		}
	}
}

// A Writer masks what is written to it. It holds back the last bytes, where a secret may have begun, until Flush.
type Writer struct {
	// Found says whether anything was masked.
	Found bool

	secrets     *Set
	to          io.Writer
	raw, masked []byte
}

// NewWriter returns a Writer that writes to w.
func (s *Set) NewWriter(w io.Writer) *Writer { return &Writer{secrets: s, to: w} }

func (w *Writer) Write(p []byte) (int, error) {
	if w.secrets.Empty() {
		return w.to.Write(p)
	}
	w.raw = append(w.raw, p...)
	w.masked = append(w.masked, p...)
	found := w.secrets.cover(w.raw, w.masked)
	settled := max(0, len(w.raw)-w.secrets.longest)
	for _, e := range escapings {
		if text, offsets := e.decode(w.raw); text != nil {
			found = w.secrets.coverDecoded(text, offsets, w.masked) || found
			settled = min(settled, offsets[max(0, len(text)-w.secrets.longest)])
		}
	}
	w.Found = w.Found || found
	return len(p), w.release(settled)
}

// Flush writes what was held back.
func (w *Writer) Flush() error { return w.release(len(w.raw)) }

func (w *Writer) release(n int) error {
	_, err := w.to.Write(w.masked[:n])
	w.raw = slices.Delete(w.raw, 0, n)
	w.masked = slices.Delete(w.masked, 0, n)
	return err
}
