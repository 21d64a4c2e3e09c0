package secret

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// maxNesting ends the search of an archive that holds itself.
const maxNesting = 16

var (
	errFound   = errors.New("it holds a secret")
	errTooDeep = fmt.Errorf("its archives are nested more than %d deep, so it can't be searched for secrets", maxNesting)
)

// InArchive reports whether unpacking a compressed, tar or zip file, and those within it, brings a secret to light.
// A damaged stream is read as far as it goes. An error means that the search is incomplete.
// A zip file within another archive is copied to a temporary file, as it must be read from its end.
func (s *Set) InArchive(ctx context.Context, file io.ReaderAt, size int64) (bool, error) {
	search := archiveSearch{ctx: ctx, secrets: s}
	err := search.zip(file, size, 0)
	if err == nil {
		err = search.stream(bufio.NewReader(io.NewSectionReader(file, 0, size)), 0)
	}
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// An archiveSearch ends with errFound at the first secret. A depth counts the archives around what is read.
type archiveSearch struct {
	ctx     context.Context
	secrets *Set
}

// member searches a file of an archive: its own bytes, and what unpacking it gives.
func (a archiveSearch) member(r io.Reader, depth int) error {
	if depth > maxNesting {
		return errTooDeep
	}
	masked := a.secrets.NewWriter(io.Discard)
	content := bufio.NewReaderSize(io.TeeReader(stoppable{a.ctx, r}, masked), 32<<10)
	var err error
	// A zip file that is also a program starts with a script.
	if head, _ := content.Peek(content.Size()); bytes.Contains(head, []byte("PK\x03\x04")) && decompressorFor(head) == nil && !isTar(head) {
		err = a.innerZip(content, depth)
	} else {
		err = a.stream(content, depth)
	}
	if err == nil {
		_, _ = io.Copy(io.Discard, content)
	}
	if masked.Found {
		return errFound
	}
	return cmp.Or(err, a.ctx.Err())
}

type decompressor func(io.Reader) (io.Reader, error)

// decompressors are by the bytes that their format starts with.
var decompressors = map[string]decompressor{
	"\x1f\x8b":     func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"BZh":          func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil },
	"\xfd7zXZ\x00": func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) },
	// Without concurrency it starts no goroutine, and so needs no Close.
	"\x28\xb5\x2f\xfd": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
}

func decompressorFor(head []byte) decompressor {
	for magic, decompress := range decompressors {
		if bytes.HasPrefix(head, []byte(magic)) {
			return decompress
		}
	}
	return nil
}

func isTar(head []byte) bool {
	const magicOffset = 257
	return len(head) > magicOffset && bytes.HasPrefix(head[magicOffset:], []byte("ustar"))
}

// stream unpacks tar and compressed files, and passes over anything else.
func (a archiveSearch) stream(content *bufio.Reader, depth int) error {
	head, _ := content.Peek(512)
	switch decompress := decompressorFor(head); {
	case isTar(head):
		archive := tar.NewReader(content)
		for header, _ := archive.Next(); header != nil; header, _ = archive.Next() {
			if err := a.member(archive, depth+1); err != nil {
				return err
			}
		}
	case decompress != nil:
		if unpacked, err := decompress(content); err == nil {
			return a.member(unpacked, depth+1)
		}
	}
	return nil
}

func (a archiveSearch) innerZip(content io.Reader, depth int) error {
	file, err := os.CreateTemp("", "qualify-zip")
	if err != nil {
		return err
	}
	defer file.Close()
	_ = os.Remove(file.Name())
	// The buffer keeps an error in writing apart from damage in what is read.
	copied := bufio.NewWriter(struct{ io.Writer }{file})
	size, _ := io.Copy(copied, content)
	if err := copied.Flush(); err != nil {
		return err
	}
	return a.zip(file, size, depth)
}

func (a archiveSearch) zip(file io.ReaderAt, size int64, depth int) error {
	archive, _ := zip.NewReader(file, size)
	if archive == nil {
		return nil
	}
	for _, member := range archive.File {
		content, err := member.Open()
		if err != nil {
			continue
		}
		err = a.member(content, depth+1)
		content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// A stoppable fails once ctx has ended. A few bytes of nested archives can take for ever to unpack.
type stoppable struct {
	ctx context.Context
	r   io.Reader
}

func (s stoppable) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.r.Read(p)
}
