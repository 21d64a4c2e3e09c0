package evidence

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

type modulePatterns struct{ colour, python, runModule, node, collection *regexp.Regexp }

var patterns = sync.OnceValue(func() modulePatterns {
	const module = `([\pL\pN_.-]{1,200})`
	return modulePatterns{
		colour: regexp.MustCompile(`\x1b\[[0-9;]*m`),
		python: regexp.MustCompile(`^(?:failed on setup with ")?(?:ModuleNotFoundError|ImportError): No module named '` + module + `'(?:"?$|\. )`),
		// What "python -m" prints for a module, and for a module in a package.
		runModule: regexp.MustCompile(`^(?:/.*/)?[^\s/]+: (?:No module named ` + module +
			`|Error while finding module specification for '[^']+' \(ModuleNotFoundError: No module named '` + module + `'\))$`),
		// A specifier that is a path, or an alias such as "@/x", names the project's own file and not a package.
		node: regexp.MustCompile(`^(?:Error(?: \[ERR_MODULE_NOT_FOUND\])?: )?(?:Cannot find (?:module|package) '|Failed to resolve import "|Failed to load url )` +
			`(@?\w[\w./-]{0,200})(?:['"]| \()`),
		collection: regexp.MustCompile(`Interrupted: (\d+) errors? during collection`),
	}
})

// MissingModule returns the module whose failed import ends a log of Python or Node.
func MissingModule(logTail []byte) (name string, ok bool) {
	if lines := importLines(logTail); lines != nil {
		name = logImport(lines)
	}
	return name, name != ""
}

func logImport(lines []string) string {
	p, last := patterns(), lines[len(lines)-1]
	if name := match(p.python, last) + match(p.runModule, last); name != "" {
		return name
	}
	// pytest follows its exceptions with a summary, except when a conftest.py fails to load.
	exceptions := pytestExceptions(lines)
	errors, _ := strconv.Atoi(match(p.collection, lines[max(0, len(lines)-2)]))
	if len(exceptions) > 0 && (strings.HasPrefix(last, "E   ") || errors == len(exceptions)) {
		for _, e := range exceptions {
			if match(p.python, e) == "" {
				return ""
			}
		}
		return match(p.python, exceptions[0])
	}
	// Node follows its error with the stack, the error's fields and its own version.
	for i := len(lines) - 1; i >= 0; i-- {
		line := lines[i]
		if line != "" && line != "}" && line != "Require stack:" && line[0] != ' ' && line[0] != '-' && !strings.HasPrefix(line, "Node.js v") {
			return match(p.node, line)
		}
	}
	return ""
}

// failedImport returns the missing module that a JUnit failure or error is about, or "".
// An assertion that merely quotes such an error is an ordinary failure.
func failedImport(kind, message, details []byte) string {
	p := patterns
	if lines := importLines(message); lines != nil {
		if name := match(p().python, lines[0]) + match(p().python, string(kind)+": "+lines[0]) + match(p().node, lines[0]); name != "" {
			return name
		}
	}
	lines := importLines(details)
	if lines == nil || bytes.Contains(kind, []byte("Assert")) || bytes.HasPrefix(message, []byte("Assert")) || bytes.HasPrefix(message, []byte("assert")) {
		return ""
	}
	if exceptions := pytestExceptions(lines); len(exceptions) > 0 {
		return match(p().python, exceptions[len(exceptions)-1])
	}
	if name := match(p().python, lines[len(lines)-1]); name != "" {
		return name
	}
	for _, line := range lines {
		// Jest puts a heading first.
		if line = strings.TrimSpace(line); line != "" && !strings.HasSuffix(line, "Test suite failed to run") {
			return match(p().node, line)
		}
	}
	return ""
}

// importLines returns the lines of a text without colours, or nil if it can't be about a missing module.
func importLines(text []byte) []string {
	if !bytes.Contains(text, []byte("No module named")) && !bytes.Contains(text, []byte("Cannot find ")) && !bytes.Contains(text, []byte("Failed to ")) {
		return nil
	}
	lines := strings.Split(string(bytes.TrimSpace(patterns().colour.ReplaceAll(text, nil))), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t\r")
	}
	return lines
}

// pytestExceptions returns the first line of each block that pytest marks with "E".
func pytestExceptions(lines []string) (exceptions []string) {
	inBlock := false
	for _, line := range lines {
		marked := line == "E" || strings.HasPrefix(line, "E   ")
		if marked && !inBlock {
			exceptions = append(exceptions, strings.TrimSpace(line[1:]))
		}
		inBlock = marked
	}
	return exceptions
}

// match returns the one group of re that matched.
func match(re *regexp.Regexp, line string) string {
	if groups := re.FindStringSubmatch(line); groups != nil {
		return strings.Join(groups[1:], "")
	}
	return ""
}
