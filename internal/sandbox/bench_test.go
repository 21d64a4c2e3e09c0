package sandbox

import (
	"testing"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/testenv"
)

func BenchmarkBox(b *testing.B) {
	s, err := New(nil)
	testenv.Must(b, err)
	defer s.Close()
	c, err := s.Probe(b.Context(), manifest.DenyAll)
	b.Logf("%+v %v", c, err)
	c, err = s.Probe(b.Context(), manifest.Lab)
	b.Logf("%+v %v", c, err)
	spec := Spec{Network: manifest.DenyAll, Output: b.TempDir(), Overlays: []Overlay{{Path: b.TempDir()}}}
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			box, err := s.Open(spec)
			testenv.Must(b, err)
			_, err = Output(b.Context(), box, Command{Path: "/bin/true", Argv: []string{"true"}, Dir: "/"}, nil)
			testenv.Must(b, err)
			box.Stop()
			box.Touched()
			box.Close()
		}
	})
}
