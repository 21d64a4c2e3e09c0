package manifest

import (
	"slices"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/receipt"
)

// Lineage makes a check's command the adapter of the built-in lineage test.
type Lineage struct {
	Authorization receipt.Authorization `json:"authorization"`
	World         *plan.World           `json:"world,omitzero"`
	Chain         plan.Path             `json:"chain"`
	Paths         []plan.Path           `json:"paths,omitzero"`
	LabelTool     string                `json:"label_tool,omitzero"`
	ReadTool      string                `json:"read_tool,omitzero"`
	Runs          int                   `json:"runs,omitzero"`
	Skip          []string              `json:"skip,omitzero"`
	BrokenLineage []string              `json:"broken_lineage,omitzero"`
	Model         *Model                `json:"model,omitzero"`
	Entry         *Entry                `json:"entry,omitzero"`
}

// Model is a real model server, started in the check's sandbox.
type Model struct {
	Argv []string `json:"argv"`
	URL  string   `json:"url"`
}

// Plan returns the runs of the check.
func (l *Lineage) Plan() *plan.Plan {
	system := plan.System{
		Paths:         append([]plan.Path{l.Chain}, l.Paths...),
		Tools:         map[string]string{},
		BrokenLineage: l.BrokenLineage,
		RealModel:     l.Model != nil,
		Entry:         l.Entry != nil,
		TokenService:  l.Entry != nil && l.Entry.TokenService != "",
	}
	world := plan.Helpdesk
	if l.World == nil {
		system.Tools["label"] = l.LabelTool
		system.Tools["read"] = l.ReadTool
	} else {
		world = *l.World
		for _, action := range world.Actions {
			system.Tools[action.Name] = action.Tool
		}
	}
	if l.Entry != nil {
		// A token says what its user has delegated, but not what rights they have.
		return plan.New(l.Entry.expressible(world), system, l.Runs, slices.Concat(l.Skip, plan.OfRights))
	}
	return plan.New(world, system, l.Runs, l.Skip)
}
