package loaded

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// The kinds of load.
const (
	pythonFile = "p"
	stdlibFile = "s"
	nodeFile   = "n"

	// These are no loads.
	omission     = "r" // its name is the kind of a receipt.Omission, and its size the count
	metadataRead = "m" // a file of an installed distribution's record
	pluginNeeded = "f" // a test file, and the module of a pytest plugin that it needs
)

// A load is one record of the log: kind, SHA-256, size, module name and real path, separated by tabs and
// ended by NUL. An empty path only says that an interpreter is being observed.
type load struct {
	kind, name, path string
	// sum has no hash if the file is older than the run, and so is the same outside the box.
	sum            receipt.Sum
	isOlderThanRun bool
}

// A log holds each distinct load once, however many processes made it.
type log struct {
	loads     []load
	omissions []receipt.Omission
	metadata  []load
	plugins   []load
	seen      map[string]bool
	offset    int64 // after the last whole record
}

const maxRecord = 16 << 10

var errDamaged = errors.New("was overwritten or cut short")

// read takes in whole records. The rest may still be on its way.
func (l *log) read(r io.Reader) error {
	records := bufio.NewReaderSize(r, maxRecord)
	for {
		record, err := records.ReadSlice(0)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return errDamaged
		}
		if err := l.add(string(record[:len(record)-1])); err != nil {
			return err
		}
		l.offset += int64(len(record))
	}
}

func (l *log) add(record string) error {
	f := strings.SplitN(record, "\t", 5)
	if len(f) < 5 || !slices.Contains([]string{pythonFile, stdlibFile, nodeFile, omission, metadataRead, pluginNeeded}, f[0]) {
		return errDamaged
	}
	size, err := strconv.ParseInt(f[2], 10, 64)
	s := load{kind: f[0], sum: receipt.Sum{SHA256: f[1], Size: size}, name: strings.ToValidUTF8(f[3], "\uFFFD"), path: f[4]}
	s.isOlderThanRun = s.sum.SHA256 == ""
	switch {
	case err != nil, size < 0, strings.Trim(f[1], "0123456789abcdef") != "":
		return errDamaged
	case s.path == "", l.seen[record]:
		return nil
	case !filepath.IsAbs(s.path) || filepath.Clean(s.path) != s.path:
		return errDamaged
	}
	if l.seen == nil {
		l.seen = map[string]bool{}
	}
	l.seen[record] = true
	switch s.kind {
	case omission:
		l.omissions = append(l.omissions, receipt.Omission{Kind: s.name, Count: int(size), Path: receipt.Name(s.path)})
	case metadataRead:
		l.metadata = append(l.metadata, s)
	case pluginNeeded:
		l.plugins = append(l.plugins, s)
	default:
		l.loads = append(l.loads, s)
	}
	return nil
}
