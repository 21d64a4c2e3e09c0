package view

import (
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

func FuzzPOM(f *testing.F) {
	f.Add(`<?xml version="1.0" encoding="ISO-8859-1"?><project><name>&oslash;</name><parent><groupId>a</groupId></parent></project>`)
	f.Fuzz(func(t *testing.T, text string) {
		dir := testenv.Dir(t)
		testenv.Write(t, dir, map[string]string{"pom.xml": text})
		if own, parent := readPOM(dir + "/pom.xml"); own.Group == "" && parent.Group != "" {
			t.Error("a project has no group, though its parent has")
		}
	})
}
