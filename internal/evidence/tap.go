package evidence

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

var (
	tapStart = regexp.MustCompile(`\A[^<]*?(?m:^(?:TAP version \d|1\.\.\d|(?:not )?ok\b))`)
	tapPlan  = regexp.MustCompile(`^1\.\.(\d+)\s*(?:#\s*(?i:skip\S*)?\s*(.*))?`)
	tapPoint = regexp.MustCompile(`^(not )?ok\b *(\d+\b)?(.*?)(?:(?:^|\s)#\s*((?i:skip|todo))\S*\s*(.*))?$`)
)

// A tapReader counts the tests of the Test Anything Protocol. Several streams may follow each other.
type tapReader struct {
	tally
	plans, planned, points int // of the top level
	longestPlan, highestID int // likewise
	lastDepth              int // of the last plan or test
}

func readTAP(r io.Reader, each func(receipt.TestCase)) (receipt.Tests, error) {
	t := tapReader{tally: tally{each: each}}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxXMLToken)
	blockEnd := ""
	afterPoint := false
	for lines.Scan() {
		line := strings.TrimRight(lines.Text(), " ")
		text := strings.TrimLeft(line, " ")
		depth := len(line) - len(text)
		switch {
		case line == "":
		case line == blockEnd:
			blockEnd = ""
		case blockEnd != "" && depth > 0:
		case text == "---" && afterPoint && depth > 0: // YAML, which may quote anything
			blockEnd = line[:depth] + "..."
		case strings.HasPrefix(strings.ToLower(text), "bail out!"):
			t.addSuiteError("TAP", text, "")
		case depth%4 == 0:
			afterPoint = t.read(text, depth)
		}
	}
	switch {
	case lines.Err() != nil:
		return receipt.Tests{}, lines.Err()
	case t.tests.Failing():
	case t.plans == 0:
		return receipt.Tests{}, errors.New("is TAP without a plan, so it may be cut short")
	case t.planned != t.points:
		return receipt.Tests{}, fmt.Errorf("is TAP that plans %d tests, and has %d", t.planned, t.points)
	case t.highestID > t.longestPlan:
		return receipt.Tests{}, fmt.Errorf("is TAP that plans %d tests, and has one with the number %d", t.longestPlan, t.highestID)
	}
	return t.total(), nil
}

// readPlan counts a stream that skips all its tests as one skipped test, so that it doesn't vanish among the others.
func (t *tapReader) readPlan(count int, reason string) {
	t.plans++
	t.planned += count
	t.longestPlan = max(t.longestPlan, count)
	if count == 0 {
		c := testCase{skipReason: reason}
		c.Name = fmt.Sprint("stream ", t.plans)
		c.Outcome = receipt.TestSkipped
		t.add(c)
	}
}

// tapNumber is 0 for no digits, and stays small enough to add up.
func tapNumber(digits string) int {
	number, _ := strconv.ParseInt(digits, 10, 32)
	return int(number)
}

// read takes a plan or a test point, and reports whether it was the latter.
func (t *tapReader) read(text string, depth int) bool {
	if plan := tapPlan.FindStringSubmatch(text); plan != nil {
		t.lastDepth = depth
		if depth == 0 {
			t.readPlan(tapNumber(plan[1]), plan[2])
		}
	}
	point := tapPoint.FindStringSubmatch(text)
	if point == nil {
		return false
	}
	hasSubtests := t.lastDepth > depth
	t.lastDepth = depth
	if depth == 0 {
		t.points++
		t.highestID = max(t.highestID, tapNumber(point[2]))
	}
	c := testCase{skipReason: point[5]}
	c.Name = excerpt(cmp.Or(strings.TrimLeft(point[3], " -"), "test "+point[2]))
	switch directive := strings.ToLower(point[4]); {
	case point[1] != "" && (directive != "todo" || strings.Contains(point[3], " # ")): // only the first # starts a directive
		c.Outcome = receipt.TestFailed
	case directive != "":
		c.Outcome = receipt.TestSkipped
		c.expectedFailure = point[1] != ""
	case hasSubtests, depth == 0 && nodeFile.MatchString(c.Name):
		return true // a group, or a file in which node --test ran no test
	default:
		c.Outcome = receipt.TestPassed
	}
	t.add(c)
	return true
}
