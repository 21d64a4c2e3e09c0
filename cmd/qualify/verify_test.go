package main

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/report"
	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/internal/verdict"
)

// A receipt is a promise: what one release wrote, every later one verifies, and reads without losing a field.
func TestReceiptsOfEarlierReleases(t *testing.T) {
	t.Parallel()
	for name, code := range map[string]int{"qualify.receipt.v1": 3, "agilab.receipt.v1": 1} {
		archive, err := zip.OpenReader("testdata/" + name + ".zip")
		testenv.Must(t, err)
		dir := testenv.Dir(t)
		testenv.Must(t, os.CopyFS(dir, archive))
		testenv.Must(t, archive.Close())
		qualify(t, "verify", dir, "--signers", mustAbs(t, "testdata/allowed_signers")).exits(code, "intact")
		f, err := bundle.Read(dir)
		testenv.Must(t, err)
		data := []byte(testenv.Read(t, dir, manifest.ReceiptFile(f.Schema)))
		testenv.Must(t, json.Unmarshal(data, new(receipt.Receipt), json.RejectUnknownMembers(true)))
		conforms(t, "receipt", bytes.NewReader(data))
	}
}

func mustAbs(t testing.TB, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	testenv.Must(t, err)
	return path
}

// Whatever a receipt holds, reading and rendering it ends without a panic.
func FuzzReceipt(f *testing.F) {
	archive, err := zip.OpenReader("testdata/agilab.receipt.v1.zip")
	testenv.Must(f, err)
	dir := testenv.Dir(f)
	testenv.Must(f, os.CopyFS(dir, archive))
	testenv.Must(f, archive.Close())
	name := manifest.Dialects()[1].ReceiptFile
	compact := jsontext.Value(testenv.Read(f, dir, name))
	testenv.Must(f, compact.Compact())
	f.Add(string(compact))
	f.Add(`{"schema": "` + manifest.Dialects()[1].ReceiptSchema + `", "verdict": "passed", "checks": [{"lineage": {}, "junit": {}, "stdout": {"size": -1}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		testenv.Write(t, dir, map[string]string{name: text})
		recomputeSums(t, dir)
		v, err := bundle.Verify(dir)
		if err != nil || v.Folder == nil {
			return
		}
		if len(v.Faults) == 0 && v.Verdict != verdict.Failed {
			t.Errorf("a failed run verifies as %s", v.Verdict)
		}
		for _, render := range []bundle.Page{report.Text, report.Markdown, report.HTML, report.JUnit, report.InToto} {
			_ = render(io.Discard, v.Receipt, dir)
		}
		bundle.Diff(v.Folder, v.Folder)
	})
}
