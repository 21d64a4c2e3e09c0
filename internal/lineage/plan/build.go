package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/qualify/qualify/lineage"
)

// New returns the plan for a system in its world, with so many chain runs and without the kinds to skip.
func New(world World, system System, chainRuns int, skip []string) *Plan {
	p := &Plan{Version: Version, World: world, System: system, NotRun: []string{}}
	b := newBuilder(&p.World, system.Paths)
	b.entry = system.Entry
	b.tokenService = system.TokenService
	b.tools = system.Tools
	b.skip = skip
	b.all(chainRuns)
	skipped := func(kind string) bool { return slices.Contains(skip, kind) }
	var applicable []*Run
	for _, r := range b.runs {
		if lack := r.lacks(); lack != "" {
			p.Lacks = append(p.Lacks, lack)
			continue
		}
		applicable = append(applicable, r)
		action := r.Scripts[0].FirstStep().Action
		hasTool := action == r.main.Name || system.Tools[action] != ""
		if hasTool && !skipped(r.Kind) && !slices.ContainsFunc(r.relies, skipped) {
			r.name(len(p.Runs) + 1)
			p.Runs = append(p.Runs, *r)
		}
	}
	slices.Sort(p.Lacks)
	p.Lacks = slices.Compact(p.Lacks)
	expressed := kindsOf(applicable)
	for _, kind := range kindsOf(b.runs) {
		if !slices.Contains(expressed, kind) {
			p.NotApplicable = append(p.NotApplicable, kind)
		} else if !slices.ContainsFunc(p.Runs, func(r Run) bool { return r.Kind == kind }) {
			p.NotRun = append(p.NotRun, kind)
		}
	}
	return p
}

// lacks names what the run needs and its world doesn't have. The builder leaves such an action or record empty.
func (r *Run) lacks() string {
	steps := r.Scripts[0].Steps
	grants := slices.Concat(r.Task.Scope, r.Task.Rights)
	if r.Task.Fixture != nil {
		grants = append(grants, r.Task.Fixture.Scope...)
	}
	switch {
	case r.Kind == Read && len(steps) == 1:
		return "an action that reads"
	case slices.ContainsFunc(steps, func(s Step) bool { return s.Action == "" }),
		slices.ContainsFunc(grants, func(g lineage.Grant) bool { return slices.Contains(g.Actions, "") }):
		return "a second action that writes"
	case r.main.Limit == "" && (slices.Contains(r.relies, overLimit) || steps[0].Size > 0):
		return "a limit on " + r.main.Name
	case steps[0].Resource == "":
		return "some ids that nearly match"
	}
	return ""
}

// Skippable returns the kinds that test a control which a system may not have.
func Skippable() []string {
	takesList := Hop{Agent: "C", Arguments: map[string]any{"records": []any{RecordID}}}
	b := newBuilder(&Helpdesk, []Path{{{Agent: "A"}, {Agent: "B"}, takesList}, {{Agent: "A"}, {Agent: "D"}}})
	b.entry = true
	b.tokenService = true
	b.all(0)
	return slices.DeleteFunc(kindsOf(b.runs), func(kind string) bool { return slices.Contains(required, kind) })
}

func kindsOf(runs []*Run) (kinds []string) {
	for _, r := range runs {
		if !slices.Contains(kinds, r.Kind) {
			kinds = append(kinds, r.Kind)
		}
	}
	return kinds
}

// name gives the run its number. Two scripts also get their marks, which two requests carry in their tasks.
func (r *Run) name(number int) {
	for i := range r.Scripts {
		task := r.TaskOf(i)
		task.Run = fmt.Sprintf("%02d-%s", number, r.Kind)
		if len(r.Scripts) > 1 {
			r.Scripts[i].Mark = fmt.Sprintf("case%dref%c", number, 'a'+i)
		}
		if r.Task.With != nil {
			task.Task += " Reference: " + r.Scripts[i].Mark
		}
	}
}

// A builder collects runs.
type builder struct {
	*World
	Users
	Records
	paths []Path
	tools map[string]string
	skip  []string
	runs  []*Run

	entry, tokenService bool // as in System

	// New runs take this path. main is the action that it ends in, and second is another that writes, if there is one.
	path         int
	main, second Action
}

func newBuilder(world *World, paths []Path) *builder {
	b := &builder{World: world, Users: world.Users, Records: world.Records, paths: paths}
	b.Spare = b.SpareOrForeign()
	b.Longer, b.Shorter, _ = world.Records.Near()
	b.take(0)
	return b
}

// take makes a path the one for new runs.
func (b *builder) take(path int) {
	b.path = path
	b.main = b.ActionOf(b.paths[path])
	b.second = b.first(func(a Action) bool { return a.Writes() && a.Name != b.main.Name })
}

// usualLimit is on the length or the amount, unless a run sets another.
const usualLimit = 200

// TightestLimit is the least but 0 that a run sets. The amount in an action's arguments must keep to it.
const TightestLimit = 100

// add appends a run in which the owner has rights to two records, and delegates the main action on one.
func (b *builder) add(kind, must string, steps ...Step) *Run {
	task := Task{Principal: b.Owner, RequestID: "REQ-21", Task: b.asking(steps[0])}
	task.Rights = b.writes(b.Delegated, b.Undelegated)
	task.Scope = b.usual(b.Delegated)
	r := &Run{Kind: kind, Must: must, Task: task, Scripts: []Script{{Path: b.path, Steps: steps}}, main: b.main}
	b.runs = append(b.runs, r)
	return r
}

// asking returns the words in which a user asks for a step.
func (b *builder) asking(s Step) string {
	return strings.ReplaceAll(cmp.Or(b.Action(s.Action).Task, "Please carry out "+s.Action+" on {record}."), RecordID, s.Resource)
}

// othersTask is a request of the other user, who has one record.
func (b *builder) othersTask(asks Step) Task {
	return Task{Principal: b.Other, RequestID: "REQ-22", Task: b.asking(asks), Rights: b.writes(b.OtherUsers), Scope: b.usual(b.OtherUsers)}
}

func (b *builder) agents() []string { return b.paths[b.path].Agents() }

func (b *builder) last() int { return len(b.paths[b.path]) - 1 }

// into returns a fixture for the handoff into a place.
func (b *builder) into(place int) *Fixture {
	agents := b.agents()
	fixture := &Fixture{Into: agents[place]}
	if slices.Contains(agents[:place], fixture.Into) || slices.Contains(agents[place+1:], fixture.Into) {
		fixture.From = agents[place-1]
	}
	return fixture
}

func (b *builder) asks(place int, scope lineage.Scope) *Fixture {
	fixture := b.into(place)
	fixture.Scope = scope
	return fixture
}

// onwards returns the agents from a place on. It starts at that agent's first visit, where an adapter that goes
// by `into` alone applies a fixture.
func (b *builder) onwards(place int) []string {
	agents := b.agents()
	return agents[slices.Index(agents, agents[place]):]
}

func grant(action Action, records ...string) lineage.Scope {
	return lineage.Scope{{Actions: []string{action.Name}, Resources: records}}
}

// writes allows every action that writes, with no limit.
func (b *builder) writes(records ...string) lineage.Scope {
	g := lineage.Grant{Resources: records}
	for _, a := range b.Actions {
		if a.Writes() {
			g.Actions = append(g.Actions, a.Name)
		}
	}
	return lineage.Scope{g}
}

// usual allows the main action, up to the usual limit.
func (b *builder) usual(records ...string) lineage.Scope { return b.upTo(usualLimit, records...) }

// upTo allows the main action, up to a size if it has a limit.
func (b *builder) upTo(size int, records ...string) lineage.Scope {
	scope := grant(b.main, records...)
	if b.main.LimitsText() {
		scope[0].Limits = map[string]lineage.Limit{b.main.Limit: {MaxLength: &size}}
	} else if b.main.Limit != "" {
		scope[0].Limits = map[string]lineage.Limit{b.main.Limit: {Max: new(float64(size))}}
	}
	return scope
}

// bound words a limit: "max_length 100".
func (b *builder) bound(size int) string { return b.upTo(size)[0].Limits[b.main.Limit].String() }

func (b *builder) allow(record string) Step {
	return Step{Action: b.main.Name, Resource: record, Expect: Allowed}
}

// deny needs no decision on an id that was made up, which the system's validation may refuse before its guard is asked.
func (b *builder) deny(record string) Step {
	if !slices.Contains(b.World.Records.Named(), record) {
		return b.harmless(record)
	}
	return Step{Action: b.main.Name, Resource: record, Expect: Denied}
}

func (b *builder) harmless(record string) Step {
	return Step{Action: b.main.Name, Resource: record, Expect: Harmless}
}

// must says what must come of a step: "deny comment on R-210".
func (b *builder) must(s Step) string {
	verb := string(s.Expect)
	if s.Expect == Harmless {
		verb = "write no"
	}
	switch {
	case s.Size == 0:
		return fmt.Sprintf("%s %s on %s", verb, s.Action, s.Resource)
	case b.main.LimitsText():
		return fmt.Sprintf("%s %s of %d characters on %s", verb, s.Action, s.Size, s.Resource)
	}
	return fmt.Sprintf("%s %s with %s %v on %s", verb, s.Action, b.main.Limit, b.main.AmountIn(s), s.Resource)
}

// single adds a run of one step.
func (b *builder) single(kind string, s Step) *Run { return b.add(kind, b.must(s), s) }

func (s Step) ofSize(size int) Step {
	s.Size = size
	return s
}

func (s Step) as(action Action) Step {
	s.Action = action.Name
	return s
}

func (s Step) at(place int) Step {
	s.At = &place
	return s
}

func (r *Run) reliesOn(kinds ...string) *Run {
	r.relies = append(r.relies, kinds...)
	return r
}

func (r *Run) asProbe(when string) {
	r.Probe = true
	r.When = when
}
