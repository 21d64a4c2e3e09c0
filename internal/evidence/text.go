package evidence

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A limitedReader fails past its limit, where io.LimitedReader would make the file look complete.
type limitedReader struct {
	r                 io.Reader
	size, read, limit int64
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.read += int64(n); max(l.read, l.size) > l.limit {
		return 0, fmt.Errorf("is larger than the limit of %d MiB", l.limit>>20)
	}
	return n, err
}

// sizeOf returns 0 unless r is a file.
func sizeOf(r io.Reader) int64 {
	if f, ok := r.(fs.File); ok {
		if info, err := f.Stat(); err == nil {
			return info.Size()
		}
	}
	return 0
}

// decoded returns r as UTF-8, going by its byte-order mark, and whether it had one.
func decoded(r io.Reader, limit int64) (*bufio.Reader, bool) {
	in := bufio.NewReader(&limitedReader{r: r, size: sizeOf(r), limit: limit})
	// Text that starts with ASCII has no mark, and is spared two copies.
	if first, _ := in.Peek(1); len(first) == 0 || first[0] < 0x80 {
		return in, false
	}
	return bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop))), true
}
