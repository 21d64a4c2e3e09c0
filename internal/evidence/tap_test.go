package evidence

import (
	"fmt"
	"strings"
	"testing"
)

func TestTAPAndTodo(t *testing.T) {
	const todo = `<testcase name="b"><skipped type="todo"/><failure/></testcase>`
	for report, want := range map[string]string{
		"TAP version 13\n# a\nok 1 adds\nok 2 - later # SKIP no data\nok\n1..3\n": "2 passed, 1 skipped, 0 expected, failing false",
		"\uFEFFstarting\r\n1..1\r\nok 1\r\n1..1\r\nnot ok 1 # TODO soon\r\n":      "1 passed, 1 skipped, 1 expected, failing false",
		"1..2\nok 1\nnot ok 2 # SKIP\n":                                           "1 passed, 0 skipped, 0 expected, failing true",
		"1..1\nok 1\nBail out! no database\n":                                     "1 passed, 0 skipped, 0 expected, failing true",
		"1..1\nok 1\n  ---\n  text: |\n\n    not ok 2\n  ...\n":                   "1 passed, 0 skipped, 0 expected, failing false",
		"1..1\n    ok 1 # skip\n    1..1\nok 1 group\n":                           "0 passed, 1 skipped, 0 expected, failing false",
		"1..2\n    1..0\nok 1 empty\nok 2 - test/helper.js\n":                     "0 passed, 0 skipped, 0 expected, failing false",
		"1..1\nok 1\nBAIL OUT!\n":                                                 "1 passed, 0 skipped, 0 expected, failing true",
		"1..1\nnot ok 1 - reads # and # TODO\n":                                   "0 passed, 0 skipped, 0 expected, failing true",
		"1..0 # SKIP no database\n1..1\nok 1\n":                                   "1 passed, 1 skipped, 0 expected, failing false",
		"1..3\nok 2\nok 3\nok 1\n":                                                "3 passed, 0 skipped, 0 expected, failing false",
		"1..1\nok 64bit\n":                                                        "1 passed, 0 skipped, 0 expected, failing false",
		"1..3\nok 2\nok 4\nok 1\n":                                                "is TAP that plans 3 tests, and has one with the number 4",
		"1..2\nok 1\n":                                                            "is TAP that plans 2 tests, and has 1",
		"ok 1\n":                                                                  "is TAP without a plan, so it may be cut short",

		"<testsuite><system-out>\n1..1\nok 1\n</system-out></testsuite>":                           "0 passed, 0 skipped, 0 expected, failing false",
		`<testsuite tests="2" failures="1"><testcase name="a"/>` + todo + `</testsuite>`:           "1 passed, 1 skipped, 1 expected, failing false",
		`<testsuite tests="2" failures="2"><testcase name="a"/>` + todo + `</testsuite>`:           "1 passed, 1 skipped, 1 expected, failing true",
		`<testsuite><testcase name="a"><skipped type="skipped"/><failure/></testcase></testsuite>`: "0 passed, 0 skipped, 0 expected, failing true",
	} {
		tests, err := ReadJUnit(strings.NewReader(report), nil)
		got := fmt.Sprintf("%d passed, %d skipped, %d expected, failing %v", tests.Passed, tests.Skipped, tests.ExpectedFailures, tests.Failing())
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: %s, want %s", report, got, want)
		}
	}
}
