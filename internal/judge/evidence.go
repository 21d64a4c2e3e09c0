package judge

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/evidence"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// declared requires every piece of evidence that the manifest names, and that it names some.
func (j *judgement) declared() {
	c := j.check
	recorded := map[receipt.Name]bool{}
	for _, f := range c.Artifacts {
		recorded[f.Path] = true
	}
	j.require(j.spec.JUnit, c.JUnit != nil && string(c.JUnit.Path) == j.spec.JUnit)
	j.require(j.spec.JSONEvidence, c.JSONEvidence != nil && string(c.JSONEvidence.Path) == j.spec.JSONEvidence)
	for _, name := range j.spec.Artifacts {
		j.require(name, recorded[receipt.Name(name)])
	}
	if c.JSONEvidence != nil {
		j.read(c.JSONEvidence.Path, evidence.CheckJSON)
		j.requireNew(*c.JSONEvidence)
	}
	for _, name := range j.spec.Produces {
		isBelow := func(f receipt.SourceFile) bool {
			return name == "." || f.Name == name || strings.HasPrefix(f.Name, name+"/")
		}
		if !slices.ContainsFunc(c.Products, isBelow) {
			noteEvidenceError(c, fmt.Errorf(`%s was not built; "produces" is relative to the check's cwd, and must hold a new file`, name))
		}
	}
	if !j.spec.HasEvidence() && !j.spec.ExitCodeOnly {
		j.causes[verdict.NoEvidence] = "it exited as expected, but declares no evidence"
	}
}

// requireNew refuses a result that equals a committed file which the check opened, where there are tests, or it opened
// code, to give a new one. Only XML reports hold times, so any other result may honestly equal a test's expected output.
func (j *judgement) requireNew(result receipt.File) {
	if j.check.View == nil {
		return
	}
	var original receipt.Name
	hasCode := false
	isResult := func(file receipt.SourceFile) bool { return file.Sum == result.Sum }
	for _, source := range j.check.View.Sources {
		for _, name := range source.Opened {
			hasCode = hasCode || IsSourceCode(string(name))
			if j.pins(name, isResult) && (path.Ext(string(name)) == ".xml" || !isExpectedOutput(string(name))) {
				original = name
			}
		}
	}
	if original != "" && (hasCode || j.hasTests()) {
		noteEvidenceError(j.check, fmt.Errorf("%s is a copy of the committed %s, and not this run's result", result.Path, original))
	}
}

var expectedOutput = regexp.MustCompile(`(?i)testdata|fixture|expect|golden|snapshot|baseline|reference`)

func isExpectedOutput(name string) bool {
	return inTestFolder(name) || expectedOutput.MatchString(name)
}

// require notes a declared file that is absent. One that was withheld has a reason of its own.
func (j *judgement) require(name string, present bool) {
	if name != "" && !present && !slices.Contains(j.check.Withheld, receipt.Name(name)) {
		noteEvidenceError(j.check, fmt.Errorf("%s was not written", name))
	}
}

// read reports whether the file is valid evidence. parse's error is a predicate, such as "is cut short".
func (j *judgement) read(name receipt.Name, parse func(io.Reader) error) bool {
	f, err := j.dir.Open(string(name))
	if err != nil {
		noteEvidenceError(j.check, fmt.Errorf("%s can't be read: %w", name, err))
		return false
	}
	defer f.Close()
	if err := parse(f); err != nil {
		noteEvidenceError(j.check, fmt.Errorf("%s %w", name, err))
		return false
	}
	return true
}

func (j *judgement) parity() {
	c := j.check
	var files []receipt.File
	if c.Parity != nil {
		files = c.Parity.Files
	}
	c.Parity = &receipt.Parity{Files: files}
	for _, name := range j.spec.Parity.Files {
		j.require(name, slices.ContainsFunc(files, func(f receipt.File) bool { return string(f.Path) == name }))
	}
	if c.EvidenceError != "" {
		return
	}
	differences, err := evidence.Compare(j.spec.Parity, func(name string) (io.ReadCloser, error) { return j.dir.Open(name) })
	noteEvidenceError(c, err)
	c.Parity.Differences = differences
	var texts []string
	for _, d := range differences {
		texts = append(texts, d.String())
	}
	if len(texts) > 0 {
		j.causes[verdict.ParityMismatch] = list(texts)
	}
}

// LogTail returns the end of a log, where programs say why they failed.
func LogTail(dir fs.FS, log *receipt.Log) []byte {
	const tailSize = 16 << 10
	if log == nil {
		return nil
	}
	f, err := dir.Open(string(log.Path))
	if err != nil {
		return nil
	}
	defer f.Close()
	if seeker, ok := f.(io.Seeker); ok {
		_, _ = seeker.Seek(max(0, log.Size-tailSize), io.SeekStart)
	}
	tail, _ := io.ReadAll(io.LimitReader(f, tailSize))
	return tail
}

// noteEvidenceError keeps the first reason why the check's evidence doesn't count.
func noteEvidenceError(c *receipt.Check, err error) {
	if err != nil && c.EvidenceError == "" {
		c.EvidenceError = err.Error()
	}
}
