package secret

import (
	"archive/zip"
	"compress/gzip"
	"io"
)

// InArchive reports whether a gzip or zip file holds a secret, as far as it can be unpacked. It doesn't open an
// archive within an archive. The caller bounds the time, by failing the reads.
func (s *Set) InArchive(file io.ReaderAt, size int64) bool {
	if content, err := gzip.NewReader(io.NewSectionReader(file, 0, size)); err == nil {
		return s.in(content)
	}
	archive, _ := zip.NewReader(file, size)
	if archive == nil {
		return false
	}
	for _, member := range archive.File {
		if content, err := member.Open(); err == nil && s.in(content) {
			return true
		}
	}
	return false
}

func (s *Set) in(content io.ReadCloser) bool {
	defer content.Close()
	w := s.NewWriter(io.Discard)
	_, _ = io.Copy(w, content) // what comes before any damage can still be read
	return w.Found
}
