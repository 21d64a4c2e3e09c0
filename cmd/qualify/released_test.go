package main

import (
	"archive/zip"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
)

// unpackReleased returns the folder of a receipt that the first release wrote.
func unpackReleased(t *testing.T, name string) string {
	t.Helper()
	archive, err := zip.OpenReader("testdata/released/" + name + ".zip")
	testenv.Must(t, err)
	defer archive.Close()
	dir := testenv.Dir(t)
	testenv.Must(t, os.CopyFS(dir, archive))
	return dir
}

// What one release wrote, every later one finds intact, reads without losing a field, and renders.
func TestReleasedReceiptsOpenWhole(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		code   int
		signed bool
	}{
		"signed": {0, true}, "carried": {0, false}, "merged": {0, true}, "partial": {3, false}, "failed": {1, false},
		"lineage": {3, false}, "lineage-failed": {1, false}, "agilab": {0, true}, "agilab-failed": {1, true}, "nameless": {3, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := unpackReleased(t, name)
			args := []string{"verify", dir}
			if c.signed {
				args = append(args, "--signers", absolute(t, "testdata/released/allowed_signers"))
			}
			qualify(t, args...).exits(c.code, "intact", "version 1")
			folder, err := bundle.Read(dir)
			testenv.Must(t, err)
			data := []byte(testenv.Read(t, dir, string(folder.File.Path)))
			testenv.Must(t, json.Unmarshal(data, new(receipt.Receipt), json.RejectUnknownMembers(true)))
			conforms(t, "receipt", bytes.NewReader(data))
			for _, format := range []string{"text", "html", "cyclonedx"} {
				if o := qualify(t, "report", dir, "--format", format).exits(0); strings.Contains(o.stdout+o.stderr, "altered") {
					t.Errorf("its %s report calls it altered", format)
				}
			}
		})
	}
}

// The first release counted a case without a name as a passing test.
func TestAPassThatTodaysRulesDontGive(t *testing.T) {
	t.Parallel()
	dir := unpackReleased(t, "nameless")
	qualify(t, "verify", dir).exits(3, "intact", "check tests: the receipt says passed", "no_passing_executed_tests")
	for format, says := range map[string]string{
		"text": "\nblocked: ", "markdown": "qualify: blocked", "html": "<h1>blocked", "in-toto": `"passedTests": []`,
		"junit": `<error type="no_passing_executed_tests"`, "cyclonedx": `"blocked"`,
	} {
		qualify(t, "report", dir, "--format", format).exits(0, says)
	}
	qualify(t, "merge", "--output-dir", testenv.Dir(t)+"/merged", dir).exits(2, "today's rules")
}

func TestAReleasedReceiptCanStillBeAltered(t *testing.T) {
	t.Parallel()
	dir := unpackReleased(t, "failed")
	testenv.Write(t, dir, map[string]string{"tests.xml": `<testsuite><testcase name="a"/></testsuite>`})
	qualify(t, "verify", dir).exits(1, "was altered", "tests.xml")
}
