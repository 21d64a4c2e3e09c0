package view

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/realpath"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
)

const mostHiddenPaths = 3

// Clues are what is known of a check that failed or skipped tests.
type Clues struct {
	// Output is what it printed and reported.
	Output string
	// Missed are the paths that it was seen to look for, if it was traced.
	Missed []string
	// Scripts are tracked files that it opened, whose quoted paths may explain a failure that says nothing.
	Scripts []string
	// Home is its own empty HOME, and Copy the folder that held its copy of the work trees, if it had one.
	Home, Copy string
}

// Explain finds what the check needed and couldn't see. It tries the surest clues first.
func (v *View) Explain(clues Clues) []receipt.HiddenPath {
	absence := regexp.MustCompile(`(?im)^.*(no such|not found|not exist|n't exist|enoent|denied|eacces|can(not|'t) |could(n't| not) |unable to|failed to resolve|no module|missing|not a git|skip).*$`)
	complaints := strings.Join(absence.FindAllString(clues.Output, -1), "\n")
	words := strings.FieldsFunc(complaints, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`‘’:,;=()<>[]", r) })
	mentioned := slices.DeleteFunc(slices.Clone(clues.Missed), func(path string) bool { return !strings.Contains(complaints, stem(path)) })
	for _, candidates := range []func() []string{
		func() []string { return mentioned },
		func() []string { return v.namedIn(words) },
		func() []string { return v.modulesIn(complaints) },
		func() []string { return clues.Missed },
		func() []string { return v.quotedIn(clues) },
	} {
		if found := v.hiddenAmong(candidates(), clues); len(found) > 0 {
			return found
		}
	}
	return nil
}

func stem(path string) string {
	stem, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), "."), ".")
	return stem
}

// namedIn takes the words that look like paths.
func (v *View) namedIn(words []string) (paths []string) {
	for _, word := range words {
		word = strings.TrimPrefix(strings.TrimRight(word, "."), "//") // as in file:///path
		if strings.ContainsAny(word, "/.") {
			paths = append(paths, sandbox.Join(v.spec.Cwd, word))
		}
	}
	return paths
}

// modulesIn finds the hidden files and folders of a work tree that hold a module which couldn't be imported.
func (v *View) modulesIn(complaints string) (paths []string) {
	if strings.Contains(complaints, "not a git") && !source.SeesGit(v.Reads) {
		return []string{v.planner.sources.Trees[0].Top + "/.git"}
	}
	imports := regexp.MustCompile(`(?:No module named|cannot import name|Cannot find module|package) ['"]([^'"]+)['"]`)
	for _, match := range imports.FindAllStringSubmatch(complaints, mostHiddenPaths) {
		parts := strings.FieldsFunc(match[1], func(r rune) bool { return r == '.' || r == '/' })
		for _, hidden := range v.tree.hidden {
			if slices.Contains(parts, stem(hidden)) {
				paths = append(paths, hidden)
			}
		}
		for _, module := range v.planner.sources.FindModule(filepath.Base(strings.Join(parts, "/"))) {
			paths = append(paths, module)
			paths = append(paths, inside(v.tree.hidden, module)...)
		}
		paths = append(paths, v.editableInstalls(parts)...)
	}
	return paths
}

// editableInstalls are the folders with this module that a visible environment points to.
func (v *View) editableInstalls(module []string) (paths []string) {
	for _, tool := range v.Tools {
		files, _ := filepath.Glob(string(tool.Path) + "/lib/*/site-packages/*.pth")
		for _, file := range files {
			text, _ := os.ReadFile(file)
			for dir := range strings.SplitSeq(string(text), "\n") {
				if filepath.IsAbs(dir) && len(module) > 0 && slices.ContainsFunc([]string{module[0], module[0] + ".py"}, within(dir)) {
					paths = append(paths, dir)
				}
			}
		}
	}
	return paths
}

// quotedIn takes each quoted path in the scripts as it stands, and from the folders that tests usually start at.
func (v *View) quotedIn(clues Clues) (paths []string) {
	const mostScripts, largest = 200, 256 << 10
	quoted := regexp.MustCompile(`["'](?:~/|\$HOME/)?([\w./+-]*\w[/.][\w./+-]+)["']`)
	for _, script := range clues.Scripts[:min(len(clues.Scripts), mostScripts)] {
		if file, _ := v.Files.Find(script); file.Size > largest {
			continue
		}
		text, _ := os.ReadFile(script)
		for _, match := range quoted.FindAllStringSubmatch(string(text), -1) {
			for _, dir := range []string{v.spec.Cwd, filepath.Dir(script), clues.Home} {
				paths = append(paths, sandbox.Join(dir, match[1]))
			}
		}
	}
	return paths
}

// hiddenAmong keeps the paths that the host has and the check doesn't see, and says how to show each.
func (v *View) hiddenAmong(paths []string, clues Clues) (found []receipt.HiddenPath) {
	p := v.planner
	seen := map[receipt.Name]bool{}
	for _, path := range paths {
		path = strings.TrimPrefix(path, clues.Copy)
		inHome := sandbox.Within(path, clues.Home) && len(p.homes) > 0
		if inHome {
			path = p.homes[0] + path[len(clues.Home):]
		}
		real, err := realpath.Of(path)
		if err != nil || v.Shows(real) && !inHome || v.isIrrelevant(real) {
			continue
		}
		hidden := v.remedyFor(real)
		hidden.NeedsHome = inHome
		if !seen[hidden.Value] && len(found) < mostHiddenPaths {
			found = append(found, hidden)
		}
		seen[hidden.Value] = true
	}
	return found
}

// commonFolders of a home are shared by all programs, and many look for them without needing anything there.
var commonFolders = strings.Fields(".cache .config .local/lib .local/share .local/state")

// isIrrelevant reports whether a hidden path explains nothing: a cache, a secret, or a folder that programs pass through.
func (v *View) isIrrelevant(path string) bool {
	p := v.planner
	secrets := []string{"/dev", "/proc", "/sys", "/run", "/var/run"}
	common := []string{"/tmp", "/var/tmp"}
	for _, home := range p.homes {
		for _, name := range credentials {
			secrets = append(secrets, filepath.Join(home, name))
		}
		for _, name := range commonFolders {
			common = append(common, filepath.Join(home, name))
		}
	}
	holds := func(inner string) bool { return sandbox.Within(inner, path) }
	return source.IsCache(path) || source.NewPathSet(secrets...).Covers(path) || p.private.Covers(path) || v.built.Covers(path) ||
		slices.ContainsFunc(slices.Concat(p.homes, p.sources.Tops(), v.Shown(), common), holds)
}

func (v *View) remedyFor(path string) receipt.HiddenPath {
	p := v.planner
	hidden := receipt.HiddenPath{Path: receipt.Name(path), Key: "inputs"}
	installation := installationOf(path)
	switch {
	case p.sources.IsTracked(path) && source.NewPathSet(v.spec.Hides...).Covers(path):
		hidden.Key = "hides"
	case p.sources.IsTracked(path) && v.Reads != nil && !source.NewPathSet(v.Reads...).Covers(path):
		hidden.Key = "reads"
	case p.sources.IsTracked(path):
		hidden.Key = "edited"
	case strings.Contains(path+"/", "/.git/"):
		hidden.Key = "git"
	case installation != "" && p.mayInfer(installation):
		hidden.Key = "tools"
		path = installation
	case p.treeOf(path) != nil && (len(p.Compiled([]string{path})) > 0 || inBuildFolder(path[len(p.treeOf(path).Top):])):
		hidden.Key = "produces"
	case p.treeOf(path) != nil && len(v.built) > 0 && filepath.Ext(path) == ".py": // as an input, an old one would pass
		hidden.Key = "produces"
	}
	hidden.Value = receipt.Name(p.asTyped(path))
	return hidden
}

func inBuildFolder(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(dir string) bool { return slices.Contains(buildFolders, dir) })
}

// asTyped is a path as a manifest would have it.
func (p *Planner) asTyped(path string) string {
	if name, err := filepath.Rel(p.manifestDir, path); err == nil && (filepath.IsLocal(name) || p.treeOf(path) != nil && p.treeOf(p.manifestDir) != nil) {
		return name
	}
	return path
}

// EnoughReads returns a short value for "reads" that holds all these tracked files. A folder stands for its files
// if a good share of them were opened, and the share shrinks until the list is short.
func (v *View) EnoughReads(opened []string) []string {
	const mostEntries = 10
	counts := map[string]int{}
	for _, path := range opened {
		for dir := filepath.Dir(path); dir != "/" && v.planner.treeOf(filepath.Dir(dir)) != nil; dir = filepath.Dir(dir) {
			counts[dir]++
		}
	}
	var entries []string
	for share := 2; share == 2 || len(entries) > mostEntries && share < 2*len(v.Files); share *= 2 {
		entries = slices.Clone(opened)
		for _, dir := range slices.Sorted(maps.Keys(counts)) {
			if counts[dir]*share >= len(source.FilesBelow(v.Files, dir)) {
				entries = append(entries, dir)
			}
		}
		entries = source.Outermost(entries)
	}
	for i, path := range entries {
		entries[i] = v.planner.asTyped(path)
	}
	return entries
}
