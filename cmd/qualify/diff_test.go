package main

import (
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

func TestDiff(t *testing.T) {
	t.Parallel()
	tests := scriptCheck("tests", "junit: r.xml, inputs: [data]", "cp r.xml $OUT")
	dir := project(t, map[string]string{"gone": "", "edited": "1", "kept": "", ".gitignore": "data\nqualify.yaml\n",
		"r.xml": `<testsuite><testcase name="stays"/><testcase name="vanishes"/><testcase name="twin"/><testcase name="twin"/><testcase name="breaks"/></testsuite>`,
	}, tests, passingCheck)
	shell(t, dir, "echo 1 >data")
	before := runManifest(t, dir).exits(0).dir
	qualify(t, "/", "diff", before, runManifest(t, copyFolder(t, dir)).dir).exits(0, "no differences")

	shell(t, dir, "rm gone; echo 2 | tee edited new >data")
	testenv.Write(t, dir, map[string]string{"r.xml": `<testsuite><testcase name="stays"/><testcase name="appears"/><testcase name="twin"/>` +
		`<testcase name="breaks"><failure/></testcase></testsuite>`})
	testenv.Commit(t, dir)
	writeManifest(t, dir, "{root: ., revision: HEAD}", tests)
	after := runManifest(t, dir).exits(1).dir
	o := qualify(t, "/", "diff", before, after).exits(0, "verdict: passed -> failed", "revision of source 1", "removed  ok: passed",
		"changed  tests: passed -> failed (reported_test_failures)", "added    appears: passed", "removed  vanishes", "removed  twin (2)",
		"breaks: passed -> failed", "removed  gone", "changed  edited", "added    new", "inputs:\n  changed  data")
	if strings.Contains(o.stdout, "stays") || strings.Contains(o.stdout, "kept") {
		t.Errorf("what is the same is listed:\n%s", o.stdout)
	}
	qualify(t, "/", "diff", "--json", before, after).exits(0, `{"topic":"tests","of":"tests","kind":"removed","name":"vanishes","was":"passed"}`)
	shell(t, after, "touch extra")
	qualify(t, "/", "diff", before, after).exits(1, "was altered")
	qualify(t, "/", "diff", before, dir).exits(2, "holds no receipt")
}
