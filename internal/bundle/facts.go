package bundle

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/evidence"
	"github.com/qualify/qualify/internal/receipt"
)

// facts are named values of one receipt, to set against the other's.
type facts map[string]string

func runFacts(f *Folder) facts {
	all := facts{}
	all["verdict"] = string(f.Verdict)
	all["scope"] = f.Scope
	all["manifest"] = f.ManifestSHA256
	all["platform"] = f.Platform
	all["qualify program"] = f.HarnessSHA256
	all["qualify version"] = f.HarnessVersion
	for _, i := range f.Integrities() {
		all[i.Of+" integrity"] = string(i.Status)
	}
	for i, s := range f.SourceSnapshots {
		all[fmt.Sprint("revision of source ", i+1)] = s.Revision
	}
	return all
}

func outcomes(f *Folder) facts {
	all := facts{}
	for i := range f.Checks {
		all[f.Checks[i].ID] = f.Checks[i].Outcome()
	}
	return all
}

func sourceFacts(s receipt.Snapshot) facts {
	all := facts{}
	for _, f := range slices.Concat(s.Files, s.OtherFiles) {
		if f.Kind != "" {
			f.SHA256 += " " + f.Kind
		}
		all[f.Name] = f.SHA256
	}
	return all
}

// inputFiles lists the files of all inputs, and those of a shared one once.
func inputFiles(f *Folder) (files []receipt.File) {
	seen := map[receipt.File]bool{}
	var all receipt.Check
	for c := range f.Selected {
		if c.View != nil {
			files = append(files, c.View.Inputs...)
		}
		for _, input := range c.Inputs {
			if !seen[input] {
				all.Inputs = append(all.Inputs, input)
			}
			seen[input] = true
		}
	}
	return append(files, f.InputFiles(&all)...)
}

func fileFacts(files []receipt.File) facts {
	all := facts{}
	for _, f := range files {
		all[string(f.Path)] = f.SHA256
	}
	return all
}

// namedFiles has the files that argv or env names. They go by their base names, as a site keeps them elsewhere.
func namedFiles(c placedCheck) facts {
	all := manyFacts{}
	for _, f := range c.View.Inputs {
		all.add(path.Base(string(f.Path)), f.SHA256)
	}
	return all.joined()
}

// EachTest reads a check's test report again, as the receipt holds only its counts and first failures.
func (f *Folder) EachTest(c *receipt.Check, each func(receipt.TestCase)) error {
	read := evidence.ReadJUnit
	if c.Stdout != nil && c.Stdout.Path == c.JUnit.Path {
		read = evidence.ReadGoTest
	}
	file, err := digest.Open(f.Dir, string(c.JUnit.Path))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = read(file, func(test receipt.TestCase) {
		if f.Mask != nil {
			test = receipt.TestCase{Name: f.Mask(test.Name), Class: f.Mask(test.Class), Outcome: test.Outcome, Message: f.Mask(test.Message)}
		}
		each(test)
	})
	return err
}

func cases(c placedCheck) facts {
	if c.JUnit == nil {
		return nil
	}
	all := facts{}
	repeats := map[string]int{}
	err := c.folder.EachTest(c.Check, func(test receipt.TestCase) {
		name := test.FullName()
		// Repeats are numbered, so that a test can't vanish unseen behind another of its name.
		if _, repeated := all[name]; repeated {
			repeats[name]++
			name = fmt.Sprintf("%s (%d)", name, repeats[name]+1)
		}
		all[name] = string(test.Outcome)
	})
	if err != nil {
		return facts{string(c.JUnit.Path): "unreadable"}
	}
	return all
}

func distributions(c placedCheck) facts {
	all := facts{}
	if e := c.Environment; e != nil {
		all["(Python)"] = e.Python
		for name, version := range e.Distributions {
			all[name] = version
		}
		for _, conflict := range e.Conflicts {
			all[conflict] = "an unmet requirement"
		}
	}
	return all
}

// manyFacts are facts of which a name may have several, as a package may be installed in several places.
type manyFacts map[string][]string

func (m manyFacts) add(name, value string) {
	if !slices.Contains(m[name], value) {
		m[name] = append(m[name], value)
	}
}

func (m manyFacts) joined() facts {
	all := facts{}
	for name, values := range m {
		slices.Sort(values)
		all[name] = strings.Join(values, ", ")
	}
	return all
}

func packageName(p receipt.Package) string { return p.Name + " (" + p.Type + ")" }

// installedPackages has the versions of each package that the system or a tool of any check had.
func installedPackages(f *Folder) manyFacts {
	all := manyFacts{}
	for _, list := range f.PackageLists {
		for _, p := range list.Packages {
			all.add(packageName(p), p.Version)
		}
	}
	return all
}

func loadedPackages(f *Folder) manyFacts {
	loaded := manyFacts{}
	for c := range f.Selected {
		if c.View != nil {
			for _, p := range c.View.LoadedPackages {
				loaded.add(packageName(p), p.Version)
			}
		}
	}
	return loaded
}

// loadedOrAvailable has the versions that a run loaded. For a package that only the other run loaded, it has what this one
// could have loaded: the same versions if they were installed, or else those that were.
func loadedOrAvailable(f, other *Folder) manyFacts {
	loaded := loadedPackages(f)
	installed := installedPackages(f)
	for name, versions := range loadedPackages(other) {
		isAbsent := func(version string) bool { return !slices.Contains(installed[name], version) }
		switch {
		case loaded[name] != nil || installed[name] == nil:
		case slices.ContainsFunc(versions, isAbsent):
			loaded[name] = installed[name]
		default:
			loaded[name] = versions
		}
	}
	return loaded
}

func systemFacts(f *Folder) facts {
	all := manyFacts{}
	for c := range f.Selected {
		if c.View != nil {
			all.add("OS", c.View.System.OS+" on "+f.Platform)
			all.add("kernel", c.View.System.Kernel)
			all.add("sandbox", c.View.System.Sandbox)
		}
		if c.Environment != nil {
			all.add("Python", c.Environment.Python)
		}
	}
	return all.joined()
}

func lookups(c placedCheck) facts {
	all := facts{}
	for _, name := range c.Lookups.Names {
		all[string(name)] = "looked up"
	}
	return all
}

func lineageFacts(c placedCheck) facts {
	all := facts{}
	if l := c.Lineage; l != nil {
		for name, version := range l.Versions {
			all["version of "+name] = version
		}
		for name, finding := range l.Findings {
			all[string(name)] = string(finding.Status)
		}
		for _, kind := range l.NotRun {
			all["run "+kind] = "not run"
		}
	}
	return all
}
