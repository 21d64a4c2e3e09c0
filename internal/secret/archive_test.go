package secret

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
)

// archives holds a text as gzip, as gzip that is cut short, and as the last member of a zip file.
func archives(text string) [][]byte {
	content := []byte(strings.Repeat("filler ", 100) + text)
	var gzipped, zipped bytes.Buffer
	stream := gzip.NewWriter(&gzipped)
	_, _ = stream.Write(content)
	_ = stream.Close()
	folder := zip.NewWriter(&zipped)
	_, _ = folder.Create("empty")
	member, _ := folder.Create("trace")
	_, _ = member.Write(content)
	_ = folder.Close()
	return [][]byte{gzipped.Bytes(), gzipped.Bytes()[:gzipped.Len()-4], zipped.Bytes()}
}

func TestInArchive(t *testing.T) {
	secrets := NewSet([]string{"hunter2hunter2"})
	for text, want := range map[string]bool{"Bearer hunter2hunter2": true, "Bearer of news": false} {
		for i, data := range archives(text) {
			if found, err := secrets.InArchive(t.Context(), bytes.NewReader(data), int64(len(data))); found != want || err != nil {
				t.Errorf("%q in archive %d: want %v, got %v, %v", text, i, want, found, err)
			}
		}
	}
}

func FuzzFiles(f *testing.F) {
	for _, data := range archives("hunter2hunter2") {
		f.Add(data)
	}
	f.Add([]byte("&#104;unter2hunter2 &nGt; &\x00#\x003\x008\x00;"))
	secrets := NewSet([]string{"hunter2hunter2"})
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = secrets.InArchive(t.Context(), bytes.NewReader(data), int64(len(data)))
		if masked := secrets.Mask(string(data)); len(masked) != len(data) || strings.Contains(masked, "hunter2hunter2") {
			t.Errorf("%q", masked)
		}
	})
}
