package main

import (
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

func TestSchemasAreUpToDate(t *testing.T) {
	for name, want := range files() {
		if testenv.Read(t, "..", name) != string(want) {
			t.Errorf("%s is behind its structs; run: go generate ./schemas/...", name)
		}
	}
}
