package run

import (
	"context"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// packageLists are those of the system, and then of each tool.
func (e *execution) packageLists() packages.Lists {
	lists := packages.Lists{e.packages.Of("/")}
	for _, tool := range e.record.View.Tools {
		lists = append(lists, e.packages.Of(string(tool.Path)))
	}
	return lists
}

// recordPackages names the package lists, and the packages that the check loaded.
func (e *execution) recordPackages(ctx context.Context) {
	described := e.record.View
	lists := e.packageLists()
	described.System.Packages = e.addPackages(lists[0].PackageList)
	for i, list := range lists[1:] {
		described.Tools[i].Packages = e.addPackages(list.PackageList)
	}
	loaded := lists.Loaded(e.record.Loaded)
	described.LoadedPackages = packages.Names(loaded)
	e.record.Altered = lists.Altered(e.record.Loaded)
	if len(loaded) > 0 { // so its loads were observed, and there is a classifier
		cwd := source.RealPath(e.spec.Cwd)
		inNode := packages.CheckNodeLocks(loaded, e.view.Files, cwd, e.classifier.IsDeclaredForNode)
		inPython := lists.CheckPythonPins(ctx, loaded, e.view.Files, cwd)
		e.record.Unlocked = append(inNode.Unlocked, inPython.Unlocked...)
		e.record.BrokenRequirements = slices.Concat(e.record.BrokenRequirements, inNode.Broken, inPython.Broken)
	}
}

// addPackages adds a list to the receipt, unless another check has, and returns its hash.
func (r *runner) addPackages(list receipt.PackageList) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	lists := r.receipt.PackageLists
	at, known := slices.BinarySearchFunc(lists, list, func(a, b receipt.PackageList) int { return strings.Compare(a.SHA256, b.SHA256) })
	if !known && list.SHA256 != "" {
		r.receipt.PackageLists = slices.Insert(lists, at, list)
	}
	return list.SHA256
}
