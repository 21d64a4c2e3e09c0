package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// Index maps the id of each check to its position.
func (m *Manifest) Index() map[string]int {
	index := make(map[string]int, len(m.Checks))
	for i := range m.Checks {
		index[m.Checks[i].ID] = i
	}
	return index
}

// Record is the receipt's entry for a check that hasn't run.
func (c *Check) Record() receipt.Check {
	return receipt.Check{
		ID: c.ID, App: c.App, Layer: c.Layer, Scope: c.Scope,
		Status: verdict.NotQualified, Reason: verdict.NotSelected,
		Argv: c.Argv, Env: c.Env, PassEnv: c.PassEnv, Cwd: receipt.Name(c.Cwd),
		Network: c.Network, Needs: c.Needs, ExitCodeOnly: c.ExitCodeOnly,
	}
}

// Select returns the positions of the checks that --only and --shard leave in, in order.
func (m *Manifest) Select(only []string, shard receipt.Shard) ([]int, error) {
	index := m.Index()
	for _, id := range only {
		if _, ok := index[id]; !ok {
			return nil, m.noSuchCheck(id)
		}
	}
	selected := m.WithNeeds(only, index)
	if len(only) == 0 {
		selected = slices.Sorted(maps.Values(index))
	}
	if shard.Count > 0 {
		selected = shareOf(m.groups(selected, index), shard)
	}
	return selected, nil
}

// WithNeeds returns the positions of these checks and of all that they need, directly or not, in order.
func (m *Manifest) WithNeeds(ids []string, index map[string]int) []int {
	found := map[int]bool{}
	for queue := slices.Clone(ids); len(queue) > 0; queue = queue[1:] {
		if i := index[queue[0]]; !found[i] {
			found[i] = true
			queue = append(queue, m.Checks[i].Needs...)
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (m *Manifest) noSuchCheck(id string) error {
	var ids []string
	for i := range m.Checks {
		ids = append(ids, m.Checks[i].ID)
	}
	return &verdict.Refusal{Problem: fmt.Sprintf("%s has no check %q", m.Path, id), Hint: "its checks are " + plain.List(ids)}
}

// groups joins the checks that are connected by "needs", with a union-find. Some groups are empty.
func (m *Manifest) groups(selected []int, index map[string]int) [][]int {
	parent := make([]int, len(m.Checks))
	for i := range parent {
		parent[i] = i
	}
	find := func(i int) int {
		for parent[i] != i {
			parent[i] = parent[parent[i]]
			i = parent[i]
		}
		return i
	}
	for _, i := range selected {
		for _, id := range m.Checks[i].Needs {
			own := find(i)
			other := find(index[id])
			parent[max(own, other)] = min(own, other)
		}
	}
	groups := make([][]int, len(parent))
	for _, i := range selected {
		groups[find(i)] = append(groups[find(i)], i)
	}
	return groups
}

// shareOf gives each group, largest first, to the shard that has the fewest checks, and returns this shard's.
// It depends on the manifest alone, so every machine gets the same answer.
func shareOf(groups [][]int, shard receipt.Shard) (share []int) {
	slices.SortStableFunc(groups, func(a, b []int) int { return cmp.Compare(len(b), len(a)) })
	load := make([]int, min(shard.Count, len(groups)))
	for _, group := range groups {
		least := slices.Index(load, slices.Min(load))
		load[least] += len(group)
		if least+1 == shard.Index {
			share = append(share, group...)
		}
	}
	slices.Sort(share)
	return share
}
