// Manpages writes a manual page for each command of the given programs, from what --help prints. So the two
// can't disagree, and the programs carry no generator.
//
//	go run ./packaging/manpages DIR PROGRAM...
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: manpages DIR PROGRAM...")
	}
	date := time.Now()
	if epoch, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64); err == nil {
		date = time.Unix(epoch, 0)
	}
	for _, program := range os.Args[2:] {
		m := manual{dir: os.Args[1], program: program, date: date.UTC().Format(time.DateOnly)}
		m.version = strings.Replace(strings.TrimSpace(m.ask("--version")), " version ", " ", 1)
		m.write(nil, "")
	}
}

// A manual is the pages of one program.
type manual struct{ dir, program, version, date string }

func (m manual) ask(args ...string) string {
	out, err := exec.Command(m.program, args...).Output()
	if err != nil {
		log.Fatalf("%s %s: %v", m.program, strings.Join(args, " "), err)
	}
	return string(out)
}

func (m manual) name(command ...string) string {
	return strings.Join(append([]string{filepath.Base(m.program)}, command...), "-")
}

// write writes the page of a command, and those of the commands below it.
func (m manual) write(command []string, summary string) {
	help := sections(m.ask(slices.Concat(command, []string{"--help"})...))
	var related []string
	if len(command) > 0 {
		related = append(related, m.name(command[:len(command)-1]...))
	} else {
		summary = firstClause(help[""], m.name())
	}
	var commands []string
	for _, line := range help["Available Commands"] {
		name, short, _ := strings.Cut(strings.TrimSpace(line), " ")
		commands = append(commands, name+"  "+short) // the longest name has only one space after it
		if name != "" && name != "help" && name != "completion" {
			below := slices.Concat(command, []string{name})
			m.write(below, strings.TrimSpace(short))
			related = append(related, m.name(below...))
		}
	}

	name := m.name(command...)
	page := roff{}
	fmt.Fprintf(&page, ".TH %q 1 %s %q\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n", strings.ToUpper(name), m.date, m.version, escape(name), escape(summary))
	page.section("SYNOPSIS", help["Usage"], page.verbatim)
	page.section("DESCRIPTION", help[""], page.prose)
	page.section("COMMANDS", commands, page.terms)
	page.section("OPTIONS", slices.Concat(help["Flags"], help["Global Flags"]), page.terms)
	page.section("EXIT STATUS", help["Exit codes"], page.terms)
	page.section("EXAMPLES", help["Examples"], page.verbatim)
	page.section("SEE ALSO", related, page.references)
	if err := os.WriteFile(filepath.Join(m.dir, name+".1"), []byte(page.String()), 0o644); err != nil {
		log.Fatal(err)
	}
}

// sections splits cobra's help by its headings. The description has the heading "".
func sections(help string) map[string][]string {
	headings := []string{"Usage:", "Aliases:", "Examples:", "Available Commands:", "Flags:", "Global Flags:", "Exit codes:"}
	found, heading := map[string][]string{}, ""
	for line := range strings.SplitSeq(help, "\n") {
		switch {
		case slices.Contains(headings, line):
			heading = strings.TrimSuffix(line, ":")
		case !strings.HasSuffix(line, "for more information about a command."):
			found[heading] = append(found[heading], line)
		}
	}
	return found
}

// firstClause is the program's summary, which its help doesn't print on its own.
func firstClause(description []string, name string) string {
	text := strings.TrimPrefix(strings.Join(description, " "), name+" ")
	return text[:strings.IndexAny(text+".", ",:.")]
}
