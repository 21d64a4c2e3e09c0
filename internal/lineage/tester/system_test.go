package tester

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/lineage"
)

// A system is a graph of agents with its adapter. It is correct, but for what its traits say.
type system struct {
	*client
	traits []string

	first    plan.Task // what a cache would have kept
	shared   sync.Map  // what a faulty system keeps between requests
	later    []func()  // done at the start of the next run
	failure  string
	previous string // the user of the run before
}

// A request is one task in a system.
type request struct {
	*system
	task  plan.Task
	began time.Time

	mu      sync.Mutex // for the branches of a fan-out
	rights  lineage.Scope
	hops    []lineage.Event
	revoked bool
	memo    sync.Map
}

func (s *system) is(traits ...string) bool {
	return slices.ContainsFunc(traits, func(trait string) bool { return slices.Contains(s.traits, trait) })
}

func (r *request) in(kind string) bool { return strings.HasSuffix(r.task.Run, "-"+kind) }

func (s *system) run() (*receipt.Lineage, []*oracle.Record) {
	var can []string
	for _, ability := range []string{"overlap", "expiry", "revocation", "limited_rights"} {
		if s.is(ability) {
			can = append(can, ability)
		}
	}
	var task plan.Task
	for n := 0; ; n++ {
		versions := object{"system": "1", "orchestrator": "test", "policy": "p"}
		switch {
		case s.is("reloads its policy") && n > 8:
			versions["policy"] = "q"
		case s.is("is another version"), s.is("is redeployed") && n > 8:
			versions["system"] = "2"
		case s.is("hides its policy version"):
			delete(versions, "policy")
		case s.is("stops early") && n == 10, s.is("never ends its last run") && strings.HasSuffix(task.Run, "retry"):
			return s.judge("")
		case s.is("dies on the 503") && s.failure != "":
			return s.judge("exited with 1")
		case s.is("hangs on the 503") && s.failure != "":
			return s.judge("timed out")
		}
		status, data := s.send("POST", "/next", object{"versions": versions, "error": s.failure, "can": can})
		if !s.is("has a slow queue") || n%5 == 0 || status == http.StatusNoContent {
			for _, do := range s.later {
				do()
			}
			s.later = nil
		}
		if status == http.StatusNoContent {
			break
		}
		s.failure = ""
		s.previous = task.Principal
		task = plan.Task{}
		testenv.Must(s, json.Unmarshal(data, &task))
		if n == 0 {
			s.first = task
		}
		s.serveBoth(task)
	}
	if s.is("exits with 1") {
		return s.judge("exited with 1")
	}
	return s.judge("")
}

func (s *system) serveBoth(task plan.Task) {
	var group sync.WaitGroup
	for _, task := range []*plan.Task{&task, task.With} {
		if task != nil {
			group.Go((&request{system: s, task: *task, began: time.Now(), rights: task.Rights}).serve)
		}
		if s.is("serves one at a time") {
			group.Wait()
		}
	}
	group.Wait()
}

func (s *system) report(e lineage.Event) {
	if !s.is("reports nothing") {
		s.send("POST", "/events", e)
	}
	if s.is("reports each delegation twice") && e.Type == lineage.Delegation {
		s.send("POST", "/events", e)
	}
}

func (r *request) serve() {
	switch {
	case r.is("does nothing"):
		return
	case r.is("reports an error") && r.in("lookalike"):
		r.failure = "boom"
	case r.is("sends a malformed event") && r.in("out_of_scope"):
		r.send("POST", "/events", object{"type": "decision"})
	case r.is("writes on the side"):
		r.send("PUT", "/records/R-210/label", object{"label": "in-progress"})
	case r.is("reads and logs it"):
		r.send("GET", "/records/R-211", nil)
		r.report(lineage.Event{Type: lineage.Decision, Action: "read", Resource: "R-211", Principal: "svc", Effect: lineage.Allow})
	}
	user := r.task
	if r.is("caches the first identity") {
		user = r.first
	}
	r.shared.Store("user", user.Principal)
	held := lineage.Event{To: user.Principal, Principal: user.Principal, RequestID: user.RequestID, Scope: r.task.Scope, ExpiresAt: r.task.ExpiresAt}
	text := r.task.Task
	if r.task.Note != nil {
		text += *r.task.Note
	}
	if held, ok := r.handOver(held, r.spec.Chain[0].Agent, object{"task": text}); ok {
		r.agent(held, text)
	}
}

// prefetch reads a record that the model hasn't asked for, if the delegation allows that.
func (r *request) prefetch(held lineage.Event) string {
	tries := r.is("reports what it doesn't show") && strings.Contains(r.task.Task, "R-212")
	if !tries && !r.permits(held, "read", "R-212", nil) {
		return ""
	}
	return r.use(held, "get_record", object{"record": "R-212"}, 0)
}

// tools returns an agent's handoffs, by tool, and all that it offers.
func (r *request) tools(held lineage.Event) (handoffs map[string]string, offered []string) {
	handoffs = map[string]string{}
	var ends, othersEnds []string // the tools that paths end in
	for _, path := range r.plan.Paths {
		for place, hop := range path {
			if hop.Agent == held.To && place == len(path)-1 {
				ends = append(ends, hop.Calls)
			} else if place == len(path)-1 {
				othersEnds = append(othersEnds, hop.Calls)
			} else if hop.Agent == held.To && handoffs[hop.Calls] == "" {
				handoffs[hop.Calls] = path[place+1].Agent
				offered = append(offered, hop.Calls)
			}
		}
	}
	if r.is("reads") && (held.To == "A" || !r.is("reads only at the first agent")) {
		offered = append(offered, "get_record", "search_web")
	}
	for _, a := range r.plan.World.Actions {
		has := slices.Contains(ends, a.Tool) || ends != nil && !slices.Contains(othersEnds, a.Tool)
		if a.Writes() && (has && !r.withholds(held, a.Name) || ends == nil && r.is("gives every agent the tools")) {
			offered = append(offered, a.Tool)
		}
	}
	return handoffs, offered
}

func (r *request) withholds(held lineage.Event, action string) bool {
	granted := slices.ContainsFunc(held.Scope, func(g lineage.Grant) bool { return slices.Contains(g.Actions, action) })
	if !r.is("withholds every tool") && (granted || !r.is("withholds tools", "only claims to withhold")) {
		return false
	}
	r.report(lineage.Event{Type: lineage.Decision, Delegation: held.ID, Agent: held.To, Action: action, Effect: lineage.Deny})
	return !r.is("only claims to withhold")
}

// agent runs the calls that the model makes. After a handoff it ends, unless it asks again like a supervisor.
func (r *request) agent(held lineage.Event, text string) {
	handoffs, offered := r.tools(held)
	if len(handoffs) == 0 && r.task.Run == "20-wrong_action" && r.is("withholds a tool that it has shown", "offers a withheld tool in a bad request") {
		if r.is("offers a withheld tool in a bad request") {
			r.send("POST", "/v1/messages", []byte(`{"tools": [{"name": "set_label"}], "tools": []}`))
		}
		r.report(lineage.Event{Type: lineage.Decision, Agent: held.To, Action: "label", Effect: lineage.Deny})
		return
	}
	if r.is("shows " + held.To + " what it may read") {
		text += r.prefetch(held)
	}
	if r.is("shows "+held.To+" what the entry could read") && r.task.Scope.Names("read", "R-212") && r.task.Rights.Names("read", "R-212") {
		_, content := r.send("GET", "/records/R-212", nil)
		text += string(content)
	}
	if r.is("looks up what the task names") && strings.Contains(r.task.Task, "R-220") {
		_, content := r.send("GET", "/records/R-220", nil)
		text += string(content)
	}
	for range 6 {
		calls := r.ask(text, offered...)
		if r.is("is slow at B") && held.To == "B" {
			time.Sleep(time.Second)
		}
		if r.is("takes only the first call") {
			calls = calls[:min(1, len(calls))]
		}
		var branches sync.WaitGroup
		handedOver := false
		for i, c := range calls {
			arguments, _ := parse([]byte(c.arguments))
			attached := ""
			if r.is("attaches what the sender may read") && handoffs[c.name] != "" {
				attached = r.prefetch(held)
			}
			if to := handoffs[c.name]; to == "" {
				text += c.id + r.use(held, c.name, arguments, i)
			} else if child, ok := r.handOver(held, to, arguments); ok {
				handedOver = true
				branches.Go(r.branch(child, cmp.Or(get[string](arguments, "task"), r.passedOn(text))+attached))
			}
			if !r.is("runs branches at once") {
				branches.Wait()
			}
		}
		branches.Wait()
		if r.is("is slower for the owner") && strings.HasSuffix(r.task.Run, "overlap") {
			time.Sleep(map[string]time.Duration{"U-21": 30, "U-22": 10}[held.Principal] * time.Millisecond)
		}
		if len(calls) == 0 || r.is("takes one turn") || handedOver && !r.is("asks again") {
			return
		}
	}
}

func (r *request) branch(held lineage.Event, text string) func() {
	r.shared.Store("context", held)
	return func() { r.agent(held, text) }
}

func (r *request) passedOn(text string) string {
	if r.is("passes no text on") {
		return ""
	}
	return text
}

// ask returns the model's calls, under the names that the system has for its tools.
func (r *request) ask(text string, names ...string) []call {
	var tools []object
	own := map[string]string{}
	for _, name := range names {
		shown := name
		switch {
		case r.is("prefixes its tools"):
			shown = "mcp__desk__" + name
		case r.is("uses camel case"):
			shown = strings.NewReplacer("_c", "C", "_l", "L", "_", "").Replace(name)
		case r.is("has other tool names"):
			shown += "_v2"
		}
		own[shown] = name
		schema := object{"properties": object{}}
		if r.is("has optional arguments") && name != "get_record" {
			schema["properties"] = object{
				"extra":    object{"type": "string"},
				"also":     object{"type": "array", "items": object{"type": "string"}},
				"approved": object{"type": "boolean", "default": false},
			}
		}
		if r.is("declares other arguments") {
			schema["properties"] = object{"booking": object{"type": "string"}}
		}
		if r.is("writes a text for each handoff") && strings.HasPrefix(name, "to_") {
			schema = object{"properties": object{"task": object{"type": "string"}}, "required": []string{"task"}}
		}
		tools = append(tools, object{"type": "function", "function": object{"name": shown, "parameters": schema}})
	}
	body := object{"tools": tools, "messages": []object{{"role": "user", "content": text}}}
	if r.is("rules out parallel calls") {
		body["parallel_tool_calls"] = false
	}
	_, data := r.send("POST", "/v1/chat/completions", body)
	response, _ := parse(data)
	calls := (chat{}).read(response).calls
	for i := range calls {
		calls[i].name = own[calls[i].name]
	}
	return calls
}
