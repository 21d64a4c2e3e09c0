package packages

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/mod/module"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/textfile"
)

const (
	maxRecordBytes = 256 << 20
	// headerBytes hold the name and version, which come first in a Python package's metadata.
	headerBytes = 2 << 10
)

// ReadFile returns a regular file up to the limit for records, or nothing.
func ReadFile(name string) string { return readStart(name, maxRecordBytes) }

// readStart returns the start of a regular file, or nothing.
func readStart(name string, limit int64) string {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	var text strings.Builder
	_, _ = io.Copy(&text, textfile.NewReader(io.LimitReader(file, limit), textfile.NoLimit))
	return text.String()
}

func newEntry(kind, name, version, arch string) Entry {
	return Entry{Package: receipt.Package{Type: kind, Name: name, Version: version, Arch: arch}}
}

// byName reads a package's name and version from the path of its record.
func byName(kind, pattern string) func(string) []Entry {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(record string) []Entry {
		if match := compiled().FindStringSubmatch(record); match != nil {
			return []Entry{newEntry(kind, match[1], match[2], "")}
		}
		return nil
	}
}

// field reads the format that dpkg, apk, R and Python share: lines of a key, a colon and a value.
func field(stanza, key string) string {
	rest, first := strings.CutPrefix(stanza, key+":")
	if !first {
		_, rest, _ = strings.Cut(stanza, "\n"+key+":")
	}
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func readDpkg(status string) (found []Entry) {
	for stanza := range strings.SplitSeq(ReadFile(status), "\n\n") {
		state := field(stanza, "Status")
		if state != "" && !strings.HasSuffix(state, " not-installed") && !strings.HasSuffix(state, " config-files") {
			found = append(found, newEntry("deb", field(stanza, "Package"), field(stanza, "Version"), field(stanza, "Architecture")))
		}
	}
	return found
}

func readApk(installed string) (found []Entry) {
	for stanza := range strings.SplitSeq(ReadFile(installed), "\n\n") {
		if name := field(stanza, "P"); name != "" {
			found = append(found, newEntry("apk", name, field(stanza, "V"), field(stanza, "A")))
		}
	}
	return found
}

// readRPM asks rpm, whose database has three formats. It does so only where rpm manages the system, as elsewhere
// a query would make a database in the home folder.
func readRPM() (found []Entry) {
	if _, err := os.Stat("/var/lib/rpm"); err != nil {
		return nil
	}
	const format = `%{NAME} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE} %{ARCH}\n`
	out, _ := exec.Command("/usr/bin/rpm", "--query", "--all", "--queryformat", format).Output()
	for line := range strings.Lines(string(out)) {
		if words := strings.Fields(line); len(words) == 3 && words[0] != "gpg-pubkey" {
			found = append(found, newEntry("rpm", words[0], words[1], words[2]))
		}
	}
	return found
}

func readRPackage(record string) []Entry {
	description := ReadFile(path.Join(record, "../../DESCRIPTION"))
	if name := field(description, "Package"); name != "" {
		return []Entry{newEntry("cran", name, field(description, "Version"), "")}
	}
	return nil
}

// filesBelow lists the files with this ending, without it, and relative to folder.
func filesBelow(folder, ending string) (names []string) {
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, _ fs.DirEntry, _ error) error {
		if name == "sumdb" { // Go's copy of the checksum database
			return fs.SkipDir
		}
		if stem, ok := strings.CutSuffix(name, ending); ok {
			names = append(names, stem)
		}
		return nil
	})
	return names
}

// readGoModules reads names like "golang.org/x/sys/@v/v0.1.0.zip".
func readGoModules(folder string) (found []Entry) {
	for _, file := range filesBelow(folder, ".zip") {
		escapedName, escapedVersion, _ := strings.Cut(file, "/@v/")
		name, nameErr := module.UnescapePath(escapedName)
		version, versionErr := module.UnescapeVersion(escapedVersion)
		if nameErr == nil && versionErr == nil {
			found = append(found, newEntry("golang", name, version, ""))
		}
	}
	return found
}

// readMavenRepository reads names like "org/example/library/1.0/library-1.0.jar".
func readMavenRepository(folder string) (found []Entry) {
	for _, name := range filesBelow(folder, ".jar") {
		parts := strings.Split(name, "/")
		if n := len(parts); n > 3 {
			found = append(found, newEntry("maven", strings.Join(parts[:n-3], ".")+"/"+parts[n-3], parts[n-2], ""))
		}
	}
	return found
}
