package receipt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/verdict"
)

// Intact reports whether nothing changed during the run.
func (r *Receipt) Intact() bool {
	return verdict.RollUp(r.SourceIntegrity.Status, r.ManifestIntegrity.Status, r.HarnessIntegrity.Status, r.EvidenceIntegrity.Status) == verdict.Passed
}

// Conclude rolls the checks up into layers, apps and the verdict.
func (r *Receipt) Conclude(m *manifest.Manifest) {
	r.Apps = map[string]App{}
	var all []verdict.Status
	for i := range r.Checks {
		c := &r.Checks[i]
		if _, ok := r.Apps[c.App]; !ok {
			r.Apps[c.App] = App{Layers: map[string]verdict.Status{}}
		}
		layers := r.Apps[c.App].Layers
		layers[c.Layer] = verdict.RollUp(cmp.Or(layers[c.Layer], verdict.Passed), c.Status)
		all = append(all, c.Status)
	}
	r.Verdict = verdict.RollUp(all...)
	if !r.Intact() {
		r.Verdict = verdict.Failed
	}
	for name, app := range r.Apps {
		app.Qualified = r.Intact() && verdict.RollUp(slices.Collect(maps.Values(app.Layers))...) == verdict.Passed
		for _, layer := range m.Layers {
			app.Layers[layer] = cmp.Or(app.Layers[layer], verdict.NotQualified)
		}
		if !r.Intact() {
			for layer := range app.Layers {
				app.Layers[layer] = verdict.Failed
			}
		}
		r.Apps[name] = app
	}
	r.Schema, r.Status = m.Dialect.ReceiptSchema, string(r.Verdict)
	if r.Verdict != verdict.Passed {
		r.Status = cmp.Or(m.Dialect.Unpassed, r.Status)
	}
}

// SelectedVerdict is the verdict on what the run was asked to do: checks that were left out don't hold it back.
func (r *Receipt) SelectedVerdict() verdict.Status {
	if r.Verdict == verdict.NotQualified {
		return verdict.Passed
	}
	return r.Verdict
}

// Outcome is the check's status, with its reason.
func (c *Check) Outcome() string {
	if c.Reason == "" {
		return string(c.Status)
	}
	return string(c.Status) + " (" + string(c.Reason) + ")"
}
