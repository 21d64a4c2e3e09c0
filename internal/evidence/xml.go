package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"
)

// An xmlScanner streams XML through one buffer, however long a text or a value is.
// encoding/xml holds each of them whole, and stops at XML 1.1 and at the colour codes that test runners leave in.
type xmlScanner struct {
	in   io.Reader
	buf  []byte
	rest []byte // the part of buf that hasn't been scanned
	line int    // of the start of buf
	eof  bool
	err  error // the first one; from then on, rest is empty
}

const (
	xmlBuffer  = 128 << 10
	maxXMLName = 1024
)

var errCutShort = errors.New("is cut short")

func newXMLScanner(r io.Reader) *xmlScanner {
	in, marked := decoded(r, maxReportBytes)
	s := &xmlScanner{in: in, buf: make([]byte, 0, xmlBuffer), line: 1}
	// A declaration that reads as ASCII and says UTF-16 is wrong; .NET writes such files.
	head, _ := in.Peek(200)
	if charset, err := htmlindex.Get(declaredEncoding(string(head))); err == nil && !marked {
		if name, _ := htmlindex.Name(charset); !strings.HasPrefix(name, "utf-") {
			s.in = transform.NewReader(in, charset.NewDecoder())
		}
	}
	return s
}

func declaredEncoding(head string) string {
	declaration, _, _ := strings.Cut(head, "?>")
	_, value, _ := strings.Cut(declaration, "encoding")
	if !strings.HasPrefix(declaration, "<?xml") {
		return ""
	}
	value = strings.TrimLeft(value, ` ="'`)
	return value[:max(0, strings.IndexAny(value, `"'`))]
}

func (s *xmlScanner) fail(err error) {
	if s.err == nil {
		line := s.line + bytes.Count(s.buf[:len(s.buf)-len(s.rest)], []byte("\n"))
		s.err, s.rest, s.eof = fmt.Errorf("%w (line %d)", err, line), nil, true
	}
}

// more reports whether n bytes are left, and brings them into rest.
func (s *xmlScanner) more(n int) bool { return len(s.rest) >= n || s.fill(n) }

func (s *xmlScanner) fill(n int) bool {
	for len(s.rest) < n && !s.eof {
		s.line += bytes.Count(s.buf[:len(s.buf)-len(s.rest)], []byte("\n"))
		s.buf = append(s.buf[:0], s.rest...)
		read, err := s.in.Read(s.buf[len(s.buf):cap(s.buf)])
		s.buf = s.buf[:len(s.buf)+read]
		s.rest, s.eof = s.buf, err != nil
		if err != nil && !errors.Is(err, io.EOF) {
			s.err, s.rest = err, nil
		}
	}
	return len(s.rest) >= n
}

// skip consumes prefix if it comes next.
func (s *xmlScanner) skip(prefix string) bool {
	if !s.more(len(prefix)) || string(s.rest[:len(prefix)]) != prefix {
		return false
	}
	s.rest = s.rest[len(prefix):]
	return true
}

// next skips white space and returns the byte after it, or 0 at the end.
func (s *xmlScanner) next() byte {
	for s.more(1) {
		if c := s.rest[0]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
		s.rest = s.rest[1:]
	}
	return 0
}

func (s *xmlScanner) expect(c byte) {
	if s.next() == c {
		s.rest = s.rest[1:]
		return
	}
	s.unexpected(strconv.QuoteRune(rune(c)))
}

func (s *xmlScanner) unexpected(want string) {
	if len(s.rest) == 0 {
		s.fail(errCutShort)
		return
	}
	s.fail(fmt.Errorf("isn't well-formed XML: %s should stand in place of %q", want, s.rest[:min(len(s.rest), 20)]))
}

// name returns the name of an element or an attribute. It is good until the next read.
func (s *xmlScanner) name() []byte {
	s.more(maxXMLName + 1)
	n := 0
	for _, c := range s.rest[:min(len(s.rest), maxXMLName)] {
		if c|0x20-'a' >= 26 && c < utf8.RuneSelf && c != '_' && (n == 0 || c-'0' > 10 && c != '-' && c != '.') { // ':' follows '9'
			break
		}
		n++
	}
	name := s.rest[:n]
	if s.rest = s.rest[n:]; n == 0 || n == maxXMLName || len(s.rest) == 0 {
		s.unexpected("a name")
	}
	return name
}

// verbatim consumes a comment, an instruction or CDATA, with its end. keep may be nil.
func (s *xmlScanner) verbatim(end string, keep *excerpt) {
	for s.more(len(end)) {
		n := bytes.Index(s.rest, []byte(end))
		if n < 0 {
			n = len(s.rest) - len(end) + 1
		}
		if keep != nil {
			keep.write(s.rest[:n])
		}
		if s.rest = s.rest[n:]; s.skip(end) {
			return
		}
	}
	s.fail(errCutShort)
}

// characters consumes text or a value, with its end. keep may be nil.
func (s *xmlScanner) characters(end byte, keep *excerpt) {
	for s.more(1) {
		n := bytes.IndexByte(s.rest, end)
		part := s.rest
		if n >= 0 {
			part = part[:n]
		}
		if s.rest = s.rest[len(part):]; keep != nil {
			if unfinished := unescape(part, n >= 0 || s.eof, keep); unfinished > 0 {
				s.rest = s.buf[len(s.buf)-unfinished:]
				s.more(unfinished + 1)
			}
		}
		if n >= 0 {
			s.rest = s.rest[1:]
			return
		}
	}
	s.fail(errCutShort)
}

// unescape writes p with its references resolved, and unknown ones as they are.
// Unless p is whole, it may leave the start of a reference, and returns its length.
func unescape(p []byte, whole bool, to *excerpt) (unfinished int) {
	const longest = len("&#x0010FFFF;")
	for {
		n := bytes.IndexByte(p, '&')
		if n < 0 {
			to.write(p)
			return 0
		}
		to.write(p[:n])
		if p = p[n:]; !whole && len(p) < longest {
			return len(p)
		}
		name, _, closed := bytes.Cut(p[1:min(len(p), longest)], []byte(";"))
		r, size := reference(name), len(name)+2
		if r < 0 || !closed {
			r, size = '&', 1
		}
		var encoded [utf8.UTFMax]byte
		to.write(utf8.AppendRune(encoded[:0], r))
		p = p[size:]
	}
}

func reference(name []byte) rune {
	switch string(name) {
	case "lt":
		return '<'
	case "gt":
		return '>'
	case "amp":
		return '&'
	case "quot":
		return '"'
	case "apos":
		return '\''
	}
	digits, numeric := bytes.CutPrefix(name, []byte("#"))
	base := 10
	if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
		digits, base = hex, 16
	}
	if code, err := strconv.ParseUint(string(digits), base, 21); numeric && err == nil {
		return rune(code)
	}
	return -1
}

// attributes consumes the rest of a start tag, and reports whether the element is empty.
// keeper says where the value of an attribute goes, or returns nil.
func (s *xmlScanner) attributes(keeper func(name []byte) *excerpt) (empty bool) {
	for s.err == nil {
		switch s.next() {
		case '/':
			s.rest, empty = s.rest[1:], true
			fallthrough
		case '>':
			s.expect('>')
			return empty
		}
		keep := keeper(s.name())
		s.expect('=')
		quote := s.next()
		if quote != '"' && quote != '\'' {
			s.unexpected("a quoted value")
			break
		}
		s.rest = s.rest[1:]
		s.characters(quote, keep)
	}
	return false
}

// doctype refuses declarations of its own, as an entity could stand for a failure.
func (s *xmlScanner) doctype() {
	var declaration excerpt
	if s.verbatim(">", &declaration); declaration.cut || bytes.ContainsRune(declaration.text, '[') {
		s.fail(errors.New("has a DOCTYPE with declarations, which a test report has no use for"))
	}
}
