package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/verdict"
)

// selection returns the checks to run, in manifest order.
func (r *runner) selection() (selected []int, err error) {
	chosen := make([]bool, len(r.manifest.Checks))
	var choose func(i int)
	choose = func(i int) {
		if !chosen[i] {
			chosen[i] = true
			for _, id := range r.manifest.Checks[i].Needs {
				choose(r.index[id])
			}
		}
	}
	for _, id := range r.Only {
		i, err := r.find(id)
		if err != nil {
			return nil, err
		}
		choose(i)
	}
	for i := range chosen {
		if chosen[i] || len(r.Only) == 0 {
			selected = append(selected, i)
		}
	}
	if r.Shard.Count > 0 {
		selected = r.shard(selected)
	}
	return selected, nil
}

func (r *runner) find(id string) (int, error) {
	if i, ok := r.index[id]; ok {
		return i, nil
	}
	var ids []string
	for i := range r.manifest.Checks {
		ids = append(ids, r.manifest.Checks[i].ID)
	}
	return 0, &verdict.Refusal{Problem: fmt.Sprintf("%s has no check %q", r.manifest.Path, id), Hint: "its checks are " + plain.List(ids)}
}

// shard keeps this shard's part. Checks joined by "needs" form a group, and each group, largest first, goes to
// the shard that has the fewest checks. It depends on the manifest alone, so every machine gets the same answer.
func (r *runner) shard(selected []int) (mine []int) {
	leader := make([]int, len(r.manifest.Checks))
	for i := range leader {
		leader[i] = i
	}
	find := func(i int) int {
		for leader[i] != i {
			i, leader[i] = leader[i], leader[leader[i]]
		}
		return i
	}
	for _, i := range selected {
		for _, id := range r.manifest.Checks[i].Needs {
			a, b := find(i), find(r.index[id])
			leader[max(a, b)] = min(a, b)
		}
	}
	groups := make([][]int, len(leader))
	for _, i := range selected {
		groups[find(i)] = append(groups[find(i)], i)
	}
	slices.SortStableFunc(groups, func(a, b []int) int { return cmp.Compare(len(b), len(a)) })
	load := make([]int, min(r.Shard.Count, len(groups)))
	for _, group := range groups {
		least := slices.Index(load, slices.Min(load))
		load[least] += len(group)
		if least+1 == r.Shard.Index {
			mine = append(mine, group...)
		}
	}
	slices.Sort(mine)
	return mine
}
