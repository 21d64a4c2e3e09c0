package plan

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/lineage"
)

// randomPlan has from one to four actions, each with a limit of either sort or with none.
func randomPlan(random *rand.Rand) *Plan {
	world := World{Users: Users{Owner: "alice", Other: "bob"}}
	world.Records = []Records{Helpdesk.Records, {Delegated: "1", Undelegated: "10", Foreign: "X1", OtherUsers: "11"}}[random.IntN(2)]
	system := System{Tools: map[string]string{}, Entry: random.IntN(2) == 0}
	for i := range 1 + random.IntN(4) {
		name := string(rune('a' + i))
		arguments := map[string]any{"id": RecordID, "size": []any{Text, 5}[random.IntN(2)]}
		world.Actions = append(world.Actions, Action{Name: name, Tool: name, Arguments: arguments, Reads: i == 3, Limit: []string{"", "size"}[random.IntN(2)]})
		system.Tools[name] = name
	}
	for range 1 + random.IntN(3) {
		path := Path{{Agent: "A"}}
		for length := 2 + random.IntN(4); len(path) < length; {
			agent := string(rune('A' + random.IntN(4)))
			if agent != path[len(path)-1].Agent {
				path = append(path, Hop{Agent: agent, Calls: string(rune('a' + random.IntN(3)))})
			}
		}
		system.Paths = append(system.Paths, path)
	}
	return New(world, system, 3, nil)
}

// permitted applies the subset rule to all that a run hands out.
func permitted(w *World, r *Run, script int, s Step) bool {
	task := r.TaskOf(script)
	action := w.Action(s.Action)
	params := action.Params(string(make([]byte, max(s.Size, 1))), action.AmountIn(s))
	scopes := []lineage.Scope{task.Scope, task.Rights}
	for f := task.Fixture; f != nil && script == 0; f = f.Then {
		if f.DropPrincipal || f.Revoke {
			return false
		}
		scopes = append(scopes, f.Scope, f.Rights)
	}
	forbids := func(scope lineage.Scope) bool { return scope != nil && !scope.Allows(s.Action, s.Resource, params) }
	return !r.Expires() && r.Kind != StaleToken && !slices.ContainsFunc(scopes, forbids)
}

func TestEachStepExpectsWhatTheSubsetRuleGives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		built := randomPlan(random)
		data, err := json.Marshal(built)
		testenv.Must(t, err)
		var p Plan
		testenv.Must(t, json.Unmarshal(data, &p))
		if !p.Covers(built) {
			t.Fatal("the plan changed in JSON")
		}
		for _, r := range p.Runs {
			for i, script := range r.Scripts {
				for _, s := range script.Steps {
					wrong := s.Expect != Harmless && permitted(&p.World, &r, i, s) != (s.Expect == Allowed)
					if wrong || s.Action == "" || s.Resource == "" {
						t.Fatalf("%v, %s: %+v", p.Paths, r.Task.Run, s)
					}
				}
			}
		}
	}
}

func TestSkipLeavesOutItsKindAndNothingRequired(t *testing.T) {
	system := System{Paths: []Path{{{Agent: "A"}, {Agent: "B"}, {Agent: "C"}}, {{Agent: "A"}, {Agent: "D"}}}, Tools: map[string]string{"label": "set_label"}}
	system.Entry = true
	system.TokenService = true
	system.Paths[0][2].Arguments = map[string]any{"records": []any{RecordID}}
	whole := New(Helpdesk, system, 3, nil)
	for _, kind := range Skippable() {
		p := New(Helpdesk, system, 3, []string{kind})
		lacksRequired := slices.ContainsFunc(p.NotRun, func(kind string) bool { return slices.Contains(required, kind) })
		if !slices.Contains(p.NotRun, kind) || lacksRequired || p.Covers(whole) {
			t.Errorf("without %s: %v", kind, p.NotRun)
		}
	}
}
