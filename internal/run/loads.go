package run

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/qualify/qualify/internal/loaded"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/verdict"
)

// loadState is what the checks of a run share about loaded code.
type loadState struct {
	classifierOnce sync.Once
	classifier     *loaded.Classifier
	inventories    sync.Map
}

// sandboxFiles are readable in every box, in the folder that the sandbox's Info names.
func sandboxFiles() map[string][]byte { return loaded.Files() }

// observerOverlays start the observer from within each virtual environment in the view, because a script may
// replace PYTHONPATH. An environment whose own program is the command is spared the slower imports.
func (e *execution) observerOverlays() (overlays []sandbox.Overlay) {
	info := e.sandbox.Info()
	program := source.RealParent(e.path)
	for _, tool := range e.view.Tools {
		if !info.Overlays || sandbox.Within(program, string(tool.Path)) {
			continue
		}
		for _, dir := range loaded.SitePackages(string(tool.Path)) {
			overlays = append(overlays, sandbox.Overlay{Path: dir, Links: map[string]string{"qualify.pth": info.Files + "/" + loaded.StartFile}})
		}
	}
	return overlays
}

// observeLoads prepares the open box and the environment before the command starts.
func (e *execution) observeLoads(ctx context.Context) *stop {
	e.classifierOnce.Do(func() { e.classifier = loaded.NewClassifier(e.sources, filepath.Dir(e.manifest.Path)) })
	log := e.box.Private() + "/loads"
	loaded.Env(e.env, e.sandbox.Info().Files, log)
	if e.copy != "" {
		if err := loaded.NameCopy(e.box.Root()+log, e.copy, e.sources.Tops()); err != nil {
			return e.cannot(ctx, "its copy of the sources can't be made", err)
		}
	}
	observation, err := e.classifier.Observe(ctx, e.box.Root()+log)
	if err != nil {
		return stopf(verdict.UnmetRequirement, "its loads can't be observed: %v", err)
	}
	e.observation = observation
	return nil
}

// collectLoads records what was loaded. The box is stopped.
func (e *execution) collectLoads(ctx context.Context) error {
	c := e.record
	seen := loaded.Context{Installed: e.view.Installed, Packages: e.packageLists(), Products: e.givenProducts, Copy: e.copy, FalseMarkers: e.falseMarkers}
	modules, observed, err := e.observation.Finish(ctx, e.spec, seen)
	c.Loaded = modules
	opened := e.openedWithBuilds()
	c.Undeclared = e.observation.Undeclared(modules, opened, seen)
	c.StaleInstallations = e.observation.StaleInstallations(modules, seen)
	c.Omissions = e.observation.Omissions()
	c.LoadsOpened = e.classifier.Opened(e.spec, opened)
	c.ShadowingLibraries = e.shadowingLibraries(ctx)
	c.ShadowedProgram = e.shadowedProgram(ctx)
	if observed {
		c.LoadObservation = receipt.Observed
	} else if e.spec.ControlPython != "" || slices.ContainsFunc(e.opened, isPython) {
		c.LoadObservation = receipt.NotObserved
		e.noteLimit(receipt.LimitLoadsNotObserved.With(e.spec.ID))
	}
	return err
}

// openedWithBuilds lists the tracked files that the check opened, or a build that it needs.
func (e *execution) openedWithBuilds() receipt.SourceFiles {
	opened := slices.Clone(e.opened)
	for _, built := range e.builtBefore() {
		opened = append(opened, built.from...)
	}
	opened.Sort()
	return opened
}
