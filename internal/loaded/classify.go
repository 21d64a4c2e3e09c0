// Package loaded shows which code a check really loaded. Observers inside Python and Node log each file,
// and a Classifier says where it came from.
package loaded

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// A Classifier says where loaded files came from. The checks of a run share one.
type Classifier struct {
	sources     *source.Set
	manifestDir string

	// These are worked out once, when a check first needs them.
	pinned       func() pinnedNames
	python       func() pythonProjects
	nodePackages func() map[string]*packages.PackageJSON
	copies       func() map[string]string
	npm          func() map[string]bool
	leftovers    func() []leftover
	own          sync.Map // whether a distribution is the sources', by its entry

	// sums are by path. A file that changes during the run is hashed by the observer instead, so sums can't go stale.
	sums sync.Map
}

// NewClassifier does no work until a check loads something.
func NewClassifier(sources *source.Set, manifestDir string) *Classifier {
	c := &Classifier{sources: sources, manifestDir: manifestDir}
	c.pinned = sync.OnceValue(func() pinnedNames { return indexPins(sources.Pins) })
	c.python = sync.OnceValue(c.readPythonProjects)
	c.nodePackages = sync.OnceValue(c.readNodePackages)
	c.copies = sync.OnceValue(c.nodeCopies)
	c.npm = sync.OnceValue(c.declaredForNode)
	c.leftovers = sync.OnceValue(c.findLeftovers)
	return c
}

// hash completes the loads that came without a hash. One that can't be read keeps none.
func (c *Classifier) hash(ctx context.Context, loads []load) {
	var names []string
	var waiting []*load
	for i := range loads {
		s := &loads[i]
		if s.sum.SHA256 != "" {
			continue
		}
		if sum, ok := c.sums.Load(s.path); ok {
			s.sum = sum.(receipt.Sum)
		} else if origin, sum := c.sources.Locate(s.path); origin != "" && c.sources.Restored[s.path] == "" {
			s.sum = sum
		} else {
			names = append(names, s.path[1:])
			waiting = append(waiting, s)
		}
	}
	for i, entry := range digest.Files(ctx, "/", names) {
		if sum, err := entry.Regular(); err == nil {
			waiting[i].sum = sum
			c.sums.Store(waiting[i].path, sum)
		}
	}
}

// A Context is what a check could see besides the sources and inputs.
type Context struct {
	// Installed reports whether a path is the system's or a tool's.
	Installed func(path string) bool
	// Packages are those of the system and the tools.
	Packages packages.Lists
	// Products are the files that it got from builds, by their absolute paths.
	Products receipt.SourceFiles
	// Copy is the folder that held its copy of the work trees, if it had one.
	Copy string
	// FalseMarkers are the environment markers that don't hold for its control_python.
	FalseMarkers []string
}

// onHost is the name outside the box of a path in the log.
func (c *Classifier) onHost(path string, seen Context) string {
	return c.sources.AsTracked(strings.TrimPrefix(path, seen.Copy))
}

// ownOrigins are those of code that stands in for nothing: it is the source, or was built from it.
var ownOrigins = []receipt.Origin{receipt.OriginPinned, receipt.OriginTracked, receipt.OriginEdited, receipt.OriginProduct}

func (c *Classifier) classify(ctx context.Context, check *manifest.Check, seen Context, loads []load) []receipt.Module {
	imported := map[string]string{}
	for i := range loads {
		s := &loads[i]
		s.path = c.onHost(s.path, seen)
		if origin, _ := c.sources.Locate(s.path); origin == receipt.OriginPinned && s.name != "" {
			imported[s.path] = s.name
		}
	}
	wanted := c.resolveLoads(check)
	var modules []receipt.Module
	preinstalled := map[string]bool{}
	for _, s := range distinct(loads) {
		m := receipt.Module{File: receipt.File{Path: receipt.Name(s.path), Sum: s.sum}, Name: s.name, Origin: c.origin(s, seen)}
		preinstalled[s.path] = m.Origin == receipt.OriginInstalled && s.isOlderThanRun
		if s.kind == nodeFile && m.Origin == receipt.OriginInstalled {
			c.markNodeCopy(&m)
		}
		if preinstalled[s.path] && c.inOwnDistribution(s, seen.Packages) {
			m.Origin = receipt.OriginCopyOnly // unless the revision has it too
		}
		if !slices.Contains(ownOrigins, m.Origin) {
			markCounterpart(&m, c.counterparts(s, m.Origin, wanted, imported))
		}
		if m.Origin == receipt.OriginShadow && c.sources.IsOnDiskForm(string(m.Pinned), m.Sum) {
			m.Origin = receipt.OriginCopy // it was installed from this work tree, and code means the same with either ending
		}
		if m.Origin == receipt.OriginCopy && preinstalled[s.path] && hasWheelOf(seen.Packages.Owner(s.path), seen.Products) {
			m.Origin = receipt.OriginCopyOnly // it makes up for what the wheel lacks
		}
		m.Answers = wanted.answeredBy(s, string(m.Pinned))
		modules = append(modules, m)
	}
	c.markStaleCopies(ctx, modules, preinstalled)
	return modules
}

// distinct sorts loads, and drops one without a module name if the same file was also seen with one.
func distinct(loads []load) []load {
	slices.SortFunc(loads, func(a, b load) int {
		return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.sum.SHA256, b.sum.SHA256), cmp.Compare(b.name, a.name))
	})
	return slices.CompactFunc(loads, func(next, last load) bool {
		return next.path == last.path && next.sum == last.sum && (next.name == last.name || next.name == "")
	})
}

// origin needs no guess: the view holds nothing untracked but inputs, tools and products, so a check made the rest.
func (c *Classifier) origin(s load, seen Context) receipt.Origin {
	origin, sum := c.sources.Locate(s.path)
	if product, built := seen.Products.Find(s.path); built && product.Sum == s.sum {
		return receipt.OriginProduct
	}
	switch {
	case s.kind == stdlibFile && origin != receipt.OriginPinned:
		return receipt.OriginStandard
	case origin != "" && sum != s.sum:
		return receipt.OriginEdited
	case origin != "":
		return origin
	case seen.Installed(s.path) && exists(s.path):
		return receipt.OriginInstalled
	}
	return receipt.OriginGenerated
}

var packageFolders = []string{"site-packages", "dist-packages", "__pypackages__", ".eggs", "node_modules", ".yarn"}

func inPackageFolder(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(dir string) bool { return slices.Contains(packageFolders, dir) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
