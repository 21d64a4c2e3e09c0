package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/qualify/qualify/lineage"
)

// Logs shrink some 10 to 50 times under gzip. What grows far more is a bomb, or a mistake.
const (
	maxGrowth  = 200
	growthFrom = 256 << 20
)

var errGrowth = fmt.Errorf("it unpacks to more than %d MiB, and over %d times its size", growthFrom>>20, maxGrowth)

// A meter counts what is read through it, and stops when over says so.
type meter struct {
	io.Reader
	bytes int64
	over  func() error
}

func (m *meter) Read(p []byte) (int, error) {
	if m.over != nil {
		if err := m.over(); err != nil {
			return 0, err
		}
	}
	n, err := m.Reader.Read(p)
	m.bytes += int64(n)
	return n, err
}

// readFile returns an error if the file as a whole can't be read. A bad line goes to refuse.
func (a *audit) readFile(file int, name string, source io.Reader) error {
	if name != "-" {
		f, err := os.Open(name)
		if err != nil {
			return errors.Unwrap(err)
		}
		defer f.Close()
		source = f
	}
	packed := &meter{Reader: source}
	in := bufio.NewReaderSize(packed, 64<<10)
	source = in
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return err
		}
		unpacked := &meter{Reader: unzipped}
		unpacked.over = func() error {
			if unpacked.bytes > max(growthFrom, maxGrowth*packed.bytes) {
				return errGrowth
			}
			return nil
		}
		source = unpacked
	}
	text := bufio.NewReaderSize(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), 4096)
	if head, _ := text.Peek(4096); isOTLP(head) {
		a.workers[0].readOTLP(text, file)
		return nil
	}
	lines := &lineReader{in: text, line: 1}
	a.together(func(w *worker) { w.readLines(lines, file) })
	if errors.Is(lines.err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("it is cut short in line %d", lines.line)
	} else if errors.Is(lines.err, io.EOF) {
		return nil
	}
	return lines.err
}

// A lineReader hands out whole lines, many at a time.
type lineReader struct {
	sync.Mutex
	in   io.Reader
	rest []byte // the start of the next line
	line int    // its number
	err  error
}

const chunkSize = 256 << 10

// next fills the buffer with lines, and returns the number of the first. It returns nothing at the end.
func (r *lineReader) next(buffer []byte) ([]byte, int) {
	r.Lock()
	defer r.Unlock()
	buffer = append(buffer[:0], r.rest...)
	end := 0
	for r.err == nil && end == 0 {
		buffer = slices.Grow(buffer, chunkSize)
		for full := len(buffer) + chunkSize; r.err == nil && len(buffer) < full; {
			var n int
			n, r.err = r.in.Read(buffer[len(buffer):full])
			buffer = buffer[:len(buffer)+n]
		}
		end = bytes.LastIndexByte(buffer, '\n') + 1
		if end == 0 && len(buffer) > lineage.MaxEventSize+len("\r") {
			r.err = io.EOF // the line is refused as it stands
		}
		if errors.Is(r.err, io.EOF) {
			end = len(buffer)
		}
	}
	first := r.line
	r.rest, r.line = append(r.rest[:0], buffer[end:]...), r.line+bytes.Count(buffer[:end], []byte("\n"))
	return buffer[:end], first
}

func (r *lineReader) stop() {
	r.Lock()
	defer r.Unlock()
	r.err = io.EOF
}

func (w *worker) readLines(r *lineReader, file int) {
	for w.spool.failure() == nil {
		at := place{file: file}
		if w.buffer, at.line = r.next(w.buffer); len(w.buffer) == 0 {
			return
		}
		for line := range strings.Lines(view(w.buffer)) {
			if event := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); len(event) > lineage.MaxEventSize || strings.TrimSpace(event) != "" {
				if err := w.take(event, at); err != nil {
					w.refuse(at, err)
					r.stop()
					return
				}
			}
			at.line++
		}
	}
}
