package evidence

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// ReadJUnit counts the cases of documents in JUnit, TRX or NUnit, or of TAP. A header's totals never add a pass.
// each, if not nil, gets every counted case. An error means that the report is invalid.
func ReadJUnit(r io.Reader, each func(receipt.TestCase)) (receipt.Tests, error) {
	j := junitReader{tally: tally{each: each}, filter: newXMLFilter(r)}
	if head, _ := j.filter.Peek(j.filter.Size()); tapStart.Match(head) {
		return readTAP(j.filter.Reader, each)
	}
	j.decoder = xml.NewDecoder(j.filter)
	j.decoder.Strict = false // runners leave "&" unescaped in output
	if err := j.content(&element{suite: &suite{}}); err != nil {
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			err = fmt.Errorf("isn't well-formed XML: %s", excerpt(syntax.Msg))
			if strings.HasPrefix(syntax.Msg, "unexpected EOF") {
				err = errCutShort
			}
		}
		line, _ := j.decoder.InputPos()
		return receipt.Tests{}, fmt.Errorf("%w (line %d)", err, line)
	}
	switch {
	case !j.hasElement:
		return receipt.Tests{}, errors.New("is empty")
	case !j.isJUnit:
		return receipt.Tests{}, errors.New("is XML, but not a JUnit report: it has no testsuite or testcase")
	case j.tests.Tests > 0 && j.unshown != nil:
		j.addSuiteError(j.unshown.name, "its header counts a failure that no case shows", "")
	}
	return j.total(), nil
}

var reportStart = regexp.MustCompile(`(?i)<(?:\w+:)?test`)

// ReadIfReport counts no test in a file that is no valid report, and reads only the start of other XML, which may be large.
func ReadIfReport(r io.Reader) receipt.Tests {
	var start bytes.Buffer
	head, _ := newXMLFilter(io.TeeReader(r, &start)).Peek(4096)
	if !reportStart.Match(head) && !tapStart.Match(head) {
		return receipt.Tests{}
	}
	tests, _ := ReadJUnit(io.MultiReader(&start, r), nil)
	return tests
}

type junitReader struct {
	tally
	filter     *xmlFilter
	decoder    *xml.Decoder
	hasElement bool
	isJUnit    bool
	flaky      int    // failures that are marked as flaky, or as still to do
	unshown    *suite // the first whose header counts a failure that it doesn't show
}

// An element is an open one, with the suite and the case that it lies in.
type element struct {
	xml.StartElement
	depth    int
	suite    *suite
	testCase *testCase
	isOutput bool // markup in it means nothing
	isDotnet bool // it lies in TRX or in NUnit's format
	isResult bool
	text     string // of a result
}

func (e *element) attribute(name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return excerpt(a.Value)
		}
	}
	return ""
}

// content reads up to the end of e. It matches tags itself, as a lenient decoder would supply missing ones.
func (j *junitReader) content(e *element) error {
	for {
		j.filter.startToken()
		token, err := j.decoder.RawToken()
		switch token := token.(type) {
		case xml.StartElement:
			err = j.element(token, e)
		case xml.EndElement:
			if token.Name != e.Name {
				return &xml.SyntaxError{Msg: fmt.Sprintf("<%s> is closed by </%s>", e.Name.Local, token.Name.Local)}
			}
			return nil
		case xml.CharData:
			if e.isResult {
				e.text = extend(e.text, string(token))
			} else if e.depth == 0 && len(bytes.Trim(token, " \t\r\n\uFEFF")) > 0 {
				return &xml.SyntaxError{Msg: "text stands outside any element"}
			}
		case xml.Comment:
			e.suite.readNodeFooter(string(token))
		case xml.Directive:
			// An entity could stand for a failure.
			if bytes.ContainsRune(token, '[') {
				return errors.New("has a DOCTYPE with declarations, which a test report has no use for")
			}
		}
		switch {
		case errors.Is(err, io.EOF) && e.depth == 0:
			return nil
		case errors.Is(err, io.EOF):
			return errCutShort
		case err != nil:
			return err
		}
	}
}

func (j *junitReader) element(start xml.StartElement, parent *element) error {
	j.hasElement = true
	e := &element{StartElement: start, depth: parent.depth + 1, suite: parent.suite, testCase: parent.testCase}
	if e.depth > maxDepth {
		return errTooDeep
	}
	if e.Name.Local == "property" {
		e.suite.readProperty(e)
	}
	if parent.isOutput || parent.isResult {
		e.isOutput = true
		return j.content(e)
	}
	if parent.isDotnet || e.Name.Local == "TestRun" || e.Name.Local == "test-run" {
		return j.readDotnet(e)
	}
	// Only results are known in other spellings. A <TestCase> belongs to formats that state a failure in other ways.
	switch e.Name.Local {
	case "testsuites", "testsuite":
		return j.readSuite(e)
	case "testcase":
		return j.readCase(e)
	case "error", "Error", "ERROR", "rerunError":
		return j.readResult(e, receipt.TestErrored)
	case "failure", "Failure", "FAILURE", "rerunFailure":
		return j.readResult(e, receipt.TestFailed)
	case "skipped", "Skipped", "SKIPPED", "skip":
		return j.readResult(e, receipt.TestSkipped)
	case "flakyFailure", "flakyError":
		j.flaky++
		e.isOutput = true
	case "system-out":
		if parent.attribute("status") == "run" && e.testCase != nil {
			return j.readProgramOutput(e)
		}
		e.isOutput = true
	case "system-err", "properties":
		e.isOutput = true
	}
	return j.content(e)
}

func (j *junitReader) readCase(e *element) error {
	j.isJUnit = true
	c := &testCase{}
	c.Name = e.attribute("name")
	c.Class = e.attribute("classname")
	c.Outcome = receipt.TestPassed
	e.testCase = c
	if err := j.content(e); err != nil {
		return err
	}
	for _, name := range []string{"status", "result"} {
		if stated := statedOutcome(e.attribute(name)); stated.WorseThan(c.Outcome) {
			c.Outcome = stated
		}
	}
	if c.todo && c.Outcome == receipt.TestFailed {
		c.Outcome = receipt.TestSkipped
		c.expectedFailure = true
		j.flaky++
	}
	if c.Outcome.Failing() || j.isTest(e) {
		j.hold(e.suite, *c)
	}
	return nil
}

// ranNothing is how GoogleTest, Catch2, doctest and Unity sum up a run without tests. Each then exits with 0.
var ranNothing = regexp.MustCompile(`(?m)^(?:\[  PASSED  ] 0 tests\.|No tests ran|\[doctest] test cases: +0 \||0 Tests 0 Failures)`)

// readProgramOutput reads what a test program printed. CTest calls each one that exits with 0 a passed test.
func (j *junitReader) readProgramOutput(e *element) error {
	e.isResult = true
	if err := j.content(e); err != nil {
		return err
	}
	if c := e.testCase; c.Outcome == receipt.TestPassed && ranNothing.MatchString(excerpt(e.text)) {
		c.Outcome = receipt.TestSkipped
		c.skipReason = "the program ran no test"
	}
	return nil
}

// readResult applies a failure, an error or a skip to the case or the suite that holds it.
func (j *junitReader) readResult(e *element, outcome receipt.TestOutcome) error {
	e.isResult = true
	if err := j.content(e); err != nil {
		return err
	}
	message := e.attribute("message")
	details := excerpt(e.text)
	module := failedImport(e.attribute("type"), message, details)
	if !strings.HasPrefix(details, message) {
		details = excerpt(message + "\n" + details)
	}
	c := e.testCase
	if c == nil {
		if outcome.Failing() {
			j.addSuiteError(e.suite.name, details, module)
		}
		return nil
	}
	c.todo = c.todo || outcome == receipt.TestSkipped && e.attribute("type") == "todo"
	switch {
	case !c.Outcome.Failing():
		c.missingModule = module
	case strings.HasPrefix(e.Name.Local, "rerun"):
		return nil // it repeats the result of the first run
	case outcome.Failing() && module != c.missingModule:
		c.missingModule = ""
	}
	if outcome.WorseThan(c.Outcome) {
		c.Outcome = outcome
		c.Message = details
		c.skipReason = cmp.Or(message, details)
		c.expectedFailure = strings.HasSuffix(e.attribute("type"), "xfail") && !strings.HasPrefix(message, "[NOTRUN]")
	}
	return nil
}

// statedOutcome reads the status and result attributes, which some runners write in place of a child element.
// A word that isn't known to mean a pass is no evidence of one.
func statedOutcome(word string) receipt.TestOutcome {
	switch strings.ToLower(word) {
	case "", "run", "completed", "pass", "passed", "passing", "ok", "success", "succeeded", "successful", "executed":
		return receipt.TestPassed
	case "fail", "failed", "failing", "failure":
		return receipt.TestFailed
	case "error", "errored", "broken", "crashed", "aborted", "interrupted", "panicked", "timedout", "timed_out", "timed out", "timeout":
		return receipt.TestErrored
	}
	return receipt.TestSkipped
}
