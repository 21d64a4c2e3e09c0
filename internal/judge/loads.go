package judge

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

func (j *judgement) loads() {
	c := j.check
	unopened := slices.DeleteFunc(slices.Clone(j.spec.Loads), func(entry string) bool { return slices.Contains(c.LoadsOpened, entry) })
	maps.Copy(j.causes, loadCauses(unopened, c.Loaded))
	if len(c.ShadowingLibraries) > 0 {
		j.causes[verdict.SourceShadowed] = "the linker finds " + list(c.ShadowingLibraries) + " before the library that the run built"
	}
	j.brokenRequirements()
	j.forbiddenVersions()
	if j.spec.Loads == nil {
		j.testsWithoutCode()
	}
	if j.spec.Loads == nil || len(j.spec.Loads) > 0 {
		j.unpinnedParts()
		j.undeclaredPackages()
		j.staleInstallations()
		j.alteredPackages()
	}
}

// unpinnedParts blocks a check whose installed copy of the source brought code of its own: an extension module,
// a build, or a module that has since been removed. Nothing shows which revision that came from.
func (j *judgement) unpinnedParts() {
	for _, m := range j.check.Loaded {
		if m.Origin == receipt.OriginCopyOnly && m.Pinned != "" {
			j.causes[verdict.LoadNotObserved] = fmt.Sprintf("it loaded the installed %s, and not that of the wheel which this run built", m.Path)
			return
		}
		if m.Origin == receipt.OriginCopyOnly {
			j.causes[verdict.LoadNotObserved] = fmt.Sprintf("it used an installed copy of the source, whose %s is neither pinned nor built by this run", m.Path)
			return
		}
	}
}

// provides reports whether a pinned source has the module.
func (j *judgement) provides(module string) bool {
	return provides(j.receipt.SourceSnapshots, j.spec.Loads, module)
}

// loadCauses returns the reasons that follow from a check's modules and its "loads".
func loadCauses(loads []string, modules []receipt.Module) verdict.Causes {
	faults := map[verdict.Reason][]string{}
	add := func(reason verdict.Reason, format string, args ...any) {
		faults[reason] = append(faults[reason], fmt.Sprintf(format, args...))
	}
	for _, m := range modules {
		switch m.Origin {
		case receipt.OriginShadow:
			if m.DiffersIn != "" {
				add(verdict.SourceShadowed, "%s, a copy whose %s differs from the pinned one", path.Dir(string(m.Path)), m.DiffersIn)
				continue
			}
			add(verdict.SourceShadowed, "%s in place of the pinned %s", m.Path, m.Pinned)
		case receipt.OriginUntracked, receipt.OriginEdited:
			add(verdict.UnpinnedCodeLoaded, "%s (%s)", m.Path, m.Origin)
		}
	}
	for _, entry := range loads {
		answers := func(m receipt.Module) bool { return slices.Contains(m.Answers, entry) }
		if slices.ContainsFunc(modules, func(m receipt.Module) bool { return answers(m) && hasPinnedBytes(m) }) {
			continue
		}
		if i := slices.IndexFunc(modules, answers); i >= 0 {
			add(verdict.LoadNotObserved, "%s (it came from %s)", entry, modules[i].Path)
		} else {
			add(verdict.LoadNotObserved, "%s", entry)
		}
	}
	causes := verdict.Causes{}
	for reason, texts := range faults {
		texts = slices.Compact(texts)
		switch {
		case reason == verdict.SourceShadowed && len(texts) > 1: // mostly the rest of one package
			causes[reason] = "it loaded " + texts[0] + ", and " + plain.Count(len(texts)-1, "more such file")
		case reason != verdict.LoadNotObserved:
			causes[reason] = "it loaded " + plain.List(texts)
		default:
			causes[reason] = "not seen loading from a pinned source: " + plain.List(texts)
		}
	}
	return causes
}

func hasPinnedBytes(m receipt.Module) bool {
	return m.Origin == receipt.OriginPinned || m.Origin == receipt.OriginTracked || m.Origin == receipt.OriginCopy || m.Origin == receipt.OriginProduct
}

// provides reports whether a module that failed to import is a pinned source's to provide, rather than the
// environment's. It goes by the snapshots and the check's "loads" alone.
func provides(snapshots []receipt.Snapshot, loads []string, module string) bool {
	if slices.ContainsFunc(loads, func(entry string) bool { return receipt.InPackage(module, entry) || receipt.InPackage(entry, module) }) {
		return true
	}
	top, _, _ := strings.Cut(module, ".")
	_, nodePackage, hasSlash := strings.Cut(module, "/")
	if !hasSlash || module[0] != '@' {
		nodePackage = module
	}
	nodePackage, _, _ = strings.Cut(nodePackage, "/")
	for _, s := range snapshots {
		for _, f := range s.Files {
			if !strings.Contains(f.Name, nodePackage) && !strings.Contains(f.Name, top) {
				continue
			}
			dir, base := path.Split(f.Name)
			name := strings.TrimPrefix(f.Name, "src/")
			switch {
			case name == top+".py", base == "package.json" && path.Base(dir) == nodePackage:
				return true
			case strings.HasSuffix(base, ".py") && (strings.HasPrefix(f.Name, "src/"+top+"/") || inFolder(name, module)):
				return true
			case base == "__init__.py" && path.Base(dir) == top:
				parent := path.Dir(path.Clean(dir))
				if _, nested := s.Files.Find(path.Join(parent, "__init__.py")); !nested || parent == "." {
					return true
				}
			case strings.Contains(module, "/") && strings.TrimSuffix(f.Name, path.Ext(base)) == module:
				return true
			}
		}
	}
	return false
}

// inFolder reports whether a file belongs to a dotted module of a namespace package.
func inFolder(file, module string) bool {
	return strings.Contains(module, ".") && receipt.InPackage(strings.ReplaceAll(receipt.ModuleStem(file), "/", "."), module)
}
