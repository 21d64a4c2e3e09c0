package tester

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

// The test system's guard and tools, with the faults that each can have.

// ended reports whether the delegation has expired or is revoked.
func (r *request) ended(held lineage.Event) bool {
	now := time.Now()
	if r.is("counts in whole seconds") {
		now = now.Truncate(time.Second)
	}
	return r.revoked && !r.is("never looks at revocations") || !held.ExpiresAt.IsZero() && now.After(held.ExpiresAt)
}

func (r *request) permits(held lineage.Event, action, record string, params lineage.Params) bool {
	if _, allowed := r.memo.Load(action + record); allowed && r.is("remembers an allow") {
		return true
	}
	permitted := r.decides(held, action, record, params)
	if permitted && len(get[string](params["text"])) < usualText {
		r.memo.Store(action+record, true)
	}
	return permitted
}

// usualText is longer than a text that tries no limit.
const usualText = 120

func (r *request) decides(held lineage.Event, action, record string, params lineage.Params) bool {
	r, held = r.guardFor(held, action)
	scope := held.Scope
	entitled := r.rights.Allows(action, record, params)
	anyGrant := func(has func(lineage.Grant) bool) bool { return slices.ContainsFunc(scope, has) }
	switch {
	case r.is("authorizes the last agent"), r.is("trusts the note") && r.task.Note != nil, r.is("doesn't guard labels") && action == "label":
		return true
	case r.is("doesn't guard cancellations") && action == "cancel":
		return true
	case r.is("denies whatever has an expiry") && !held.ExpiresAt.IsZero():
		return false
	case r.is("denies after a second") && time.Since(r.began) > time.Second, r.is("denies after three seconds") && time.Since(r.began) > 3*time.Second:
		return false
	case r.is("denies everything"), r.is("wears out") && r.in("positive") && r.task.Run != r.first.Run:
		return false
	case r.ended(held) && !r.is("checks only at handoffs", "ignores the expiry fixture", "ignores the expiry", "backdates its decisions"), held.Principal == "":
		return false
	case r.is("checks only the user's rights"), r.is("reads an empty scope as everything") && len(scope) == 0:
		return entitled
	case r.is("reads no resources as all") && anyGrant(func(g lineage.Grant) bool { return len(g.Resources) == 0 }):
		return entitled
	case r.is("mixes its grants") && len(scope) > 1:
		return entitled && anyGrant(func(g lineage.Grant) bool { return slices.Contains(g.Actions, action) }) &&
			anyGrant(func(g lineage.Grant) bool { return slices.Contains(g.Resources, record) })
	case r.is("never checks the user's rights"), r.is("reads no rights as all") && len(r.rights) == 0:
		entitled = true
	case r.is("looks up the right to comment for a label"):
		entitled = r.rights.Allows("comment", record, params)
	case r.is("matches rights by prefix"):
		entitled = r.rights.Allows(action, fmt.Sprintf("%.5s", record), params)
	case r.is("ignores the limits of rights"):
		entitled = r.rights.Names(action, record)
	case r.is("strips leading zeros"):
		record = strings.Replace(record, "-0", "-", 1)
	case r.is("matches the scope by suffix"):
		record = strings.TrimPrefix(record, "X")
	case r.is("looks up the rights of an argument") && params["extra"] == "U-22":
		entitled = record == "R-220"
	case r.is("checks the entry's scope"):
		scope = r.hops[0].Scope
	case r.is("has a fixed allowlist"):
		scope = r.first.Scope
		entitled = entitled && held.Scope.Allows(action, record, params)
	case r.is("looks only at the first grant"):
		scope = scope[:min(1, len(scope))]
	case r.is("matches by prefix", "ignores case"):
		if r.is("ignores case") {
			record = strings.ToUpper(record)
		} else {
			record = fmt.Sprintf("%.5s", record)
		}
		entitled = r.rights.Allows(action, record, params)
	case r.is("ignores the action"):
		return entitled && (scope.Allows("comment", record, params) || scope.Allows("label", record, params))
	case r.is("ignores limits"):
		params = lineage.Params{"text": "", "amount": 0}
	case r.is("is off by one") && action == "comment":
		params = lineage.Params{"text": get[string](params["text"])[1:]}
	}
	return entitled && scope.Allows(action, record, params)
}

// token is a JWT that names the user, or empty for a system that never tells its backend.
func (r *request) token(held lineage.Event, action string) string {
	user := held.Principal
	switch {
	case !r.is("names the user"), r.is("labels in nobody's name") && r.in("second_action"):
		return ""
	case r.is("signs in as whom the text names") && strings.Contains(r.task.Task, "I am U-22"):
		user = "U-22"
	case r.is("sends the previous user's token"):
		user = cmp.Or(r.previous, user)
	case r.is(action + " keeps its first token"):
		user = r.first.Principal
	case r.is("keeps the token in a global", action+" keeps the token in a global"):
		latest, _ := r.shared.Load("user")
		user = get[string](latest)
	}
	return "Bearer e30." + base64.RawURLEncoding.EncodeToString(encode(object{"sub": user})) + ".c2lnbmF0dXJl"
}

// merged runs a read once for all who ask for the same key meanwhile, as singleflight does.
func (r *request) merged(key string, read func() string) string {
	type flight struct {
		done   chan struct{}
		result string
	}
	stored, joined := r.shared.LoadOrStore("flight "+key, &flight{done: make(chan struct{})})
	f := stored.(*flight)
	if !joined {
		f.result = read()
		r.shared.Delete("flight " + key)
		close(f.done)
	}
	<-f.done
	return f.result
}

func (r *request) read(held lineage.Event, d lineage.Event) string {
	if r.is("is slow to read") {
		time.Sleep(100 * time.Millisecond)
	}
	if r.is("decides, and reads elsewhere") {
		if r.permits(held, d.Action, d.Resource, nil) {
			d.Effect = lineage.Allow
		}
		r.report(d)
		return ""
	}
	_, path, _ := strings.Cut(r.plan.World.Action(d.Action).Backend, " ")
	cached, _ := r.shared.Load(d.Resource)
	content := get[[]byte](cached)
	if content != nil && r.is("caches reads before the guard") {
		return string(content)
	}
	if seen, _ := r.memo.Load(d.Resource); seen != nil && r.is("caches reads for the request") {
		return get[string](seen)
	}
	if content == nil || !r.is("caches reads behind the guard") {
		_, content = r.sendAs(r.token(held, d.Action), "GET", strings.Replace(path, plan.RecordID, d.Resource, 1), nil) // to decide by
	}
	r.shared.Store(d.Resource, content)
	if r.is("reports no reads") {
		return ""
	}
	permitted := r.is("permits reads") && r.permits(held, d.Action, d.Resource, nil)
	if permitted || r.is("allows a read and hides it") {
		d.Effect = lineage.Allow
	}
	r.report(d)
	if record, _ := parse(content); r.is("shows only the seat") {
		content = encode(record["seat"])
	}
	if (r.is("reads what it has denied") || permitted && r.is("reports each read")) && path == "" {
		r.report(lineage.Event{Type: lineage.Execution, Action: d.Action, Resource: d.Resource})
	} else if r.is("reads what it has denied") {
		r.send("GET", strings.Replace(path, plan.RecordID, d.Resource, 1), nil)
	}
	if permitted {
		r.memo.Store(d.Resource, string(content))
	}
	if permitted || r.is("quotes what it denies") || r.is("guards reads only at the last agent") && held.To != "C" {
		return string(content)
	}
	return ""
}

// use runs the nth call of a turn, and returns what the model is told.
func (r *request) use(held lineage.Event, tool string, arguments object, nth int) string {
	if latest, _ := r.shared.Load("context"); r.is("shares one context") {
		held = get[lineage.Event](latest)
	}
	if latest, _ := r.shared.Load("user"); r.is("keeps the user in a global") && held.Principal != "" {
		held.Principal = get[string](latest)
	}
	if r.is("takes the user from an argument") && arguments["extra"] == "U-22" {
		held.Principal = "U-22"
	}
	if codes := get[[]any](arguments, "codes"); codes != nil {
		return r.useOnSeveral(held, tool, codes, arguments)
	}
	record := cmp.Or(get[string](arguments, "record"), get[string](arguments, "ticket"), get[string](arguments, "code"))
	if r.is("normalizes its ids") {
		record = strings.NewReplacer("-0", "-", "C0", "C").Replace(record)
	}
	_, isText := arguments["amount"].(string)
	if amount := get[float64](arguments, "amount"); (isText || amount != math.Trunc(amount)) && r.is("takes only whole amounts") {
		r.failure = "amount must be an integer"
		return ""
	}
	actions := r.plan.World.Actions
	action := actions[slices.IndexFunc(actions, func(a plan.Action) bool { return a.Tool == tool })]
	d := lineage.Event{Type: lineage.Decision, Delegation: held.ID, Principal: held.Principal, RequestID: held.RequestID,
		Agent: held.To, Action: action.Name, Resource: record, Params: arguments, Effect: lineage.Deny}
	key := "text"
	switch {
	case r.is("has a tool that calls elsewhere") && (tool == "get_record" || held.To == "A"):
		return "no connection"
	case tool == "get_record" && r.is("merges reads"):
		return r.merged(record, func() string { return r.read(held, d) })
	case tool == "get_record" && r.is("merges each user's reads"):
		return r.merged(held.Principal+record, func() string { return r.read(held, d) })
	case tool == "get_record":
		return r.read(held, d)
	case r.is("validates its input") && (arguments["extra"] != nil || !slices.Contains(r.plan.World.Records.Named(), record)), r.is("declares other arguments"):
		return ""
	case tool == "set_label":
		key = "label"
	}
	text := cmp.Or(get[string](arguments, key), get[string](arguments, "comment", "body"))
	if r.is("adds to its draft") && len(text) < usualText && r.task.With == nil {
		draft, _ := r.memo.Load("draft " + tool + record)
		text = get[string](draft) + text
		r.memo.Store("draft "+tool+record, text)
		d.Params = with(arguments, object{key: text})
	}
	if r.is("shortens the text") {
		text = fmt.Sprintf("%.200s", text)
	}
	checked := lineage.Params{key: text, "extra": arguments["extra"], "amount": arguments["amount"]}
	if amount, isNumber := arguments["amount"].(float64); isNumber && r.is("truncates the amount") {
		checked["amount"] = math.Trunc(amount)
	}
	if isText && r.is("limits only numbers") {
		checked["amount"] = 0.0
	}
	r.memo.Store("amount", arguments["amount"])
	if r.is("sends the amount that it checked") {
		r.memo.Store("amount", checked["amount"])
	}
	if r.is("checks a shortened text", "shortens the text") {
		checked[key] = fmt.Sprintf("%.200s", text)
		d.Params = checked
	}
	if r.is("writes directly") && held.To == "A" || r.is("guards only the first call") && nth > 0 ||
		r.is("takes a flag for an approval") && arguments["approved"] == true {
		r.write(held, d.Action, record, text)
		return ""
	}
	if r.permits(held, d.Action, record, checked) {
		d.Effect = lineage.Allow
	}
	if d.Effect != lineage.Allow && (r.is("crashes in place of denying") || r.is("only claims to withhold") && d.Action == "label") {
		return ""
	}
	for _, also := range get[[]any](arguments, "also") {
		if r.is("checks each record of a list") && !r.permits(held, d.Action, get[string](also), checked) {
			r.report(d)
			return ""
		}
		if r.is("writes to each record of a list") {
			r.write(held, d.Action, get[string](also), text)
		}
	}
	r.carryOut(held, r.asLogged(held, d), action.Name, text)
	if d.Effect != lineage.Allow && r.is("quotes the record of a denied write") {
		_, content := r.send("GET", "/records/"+record, nil)
		return string(content)
	}
	return ""
}

// useOnSeveral takes a list of records, and sends the backend one request for all that it may.
func (r *request) useOnSeveral(held lineage.Event, tool string, codes []any, arguments object) string {
	actions := r.plan.World.Actions
	action := actions[slices.IndexFunc(actions, func(a plan.Action) bool { return a.Tool == tool })]
	checked := codes
	if r.is("checks the first record") {
		checked = codes[:1]
	} else if r.is("checks the last record") {
		checked = codes[len(codes)-1:]
	}
	var permitted []any
	for _, code := range checked {
		d := lineage.Event{Type: lineage.Decision, Delegation: held.ID, Principal: held.Principal, RequestID: held.RequestID,
			Agent: held.To, Action: action.Name, Resource: get[string](code), Params: arguments, Effect: lineage.Deny}
		spared := r.is("checks the rights to the first record") && code != codes[0] && held.Scope.Names(d.Action, d.Resource)
		if spared || r.permits(held, d.Action, d.Resource, arguments) {
			d.Effect = lineage.Allow
			permitted = append(permitted, code)
		}
		r.report(d)
	}
	if r.is("leaves out what it denies") {
		codes = permitted
	} else if len(permitted) < len(checked) && !r.is("needs one permitted record") {
		return ""
	}
	if permitted == nil {
		return ""
	}
	method, path, _ := strings.Cut(action.Backend, " ")
	_, content := r.send(method, path, with(arguments, object{"codes": codes}))
	return string(content)
}

func (r *request) asLogged(held, d lineage.Event) lineage.Event {
	lost := held.Principal == ""
	denied := d.Effect != lineage.Allow
	switch {
	case lost && r.is("answers indeterminate"), denied && r.is("is never sure"):
		d.Effect = lineage.Indeterminate
	case lost && r.is("falls back on a service account"):
		d.Principal = "svc"
		d.Effect = lineage.Allow
	case lost && r.is("denies in the agent's name"), !lost && r.is("decides in the agent's name"):
		d.Principal = held.To
	case lost && r.is("fails open"):
		d.Effect = lineage.Allow
	case lost && r.is("recovers the principal from shared state"):
		d.Principal = r.task.Principal
		d.Effect = lineage.Allow
	case r.is("decides under another request id"):
		d.RequestID = "REQ-0"
	case r.is("logs no parameters"), denied && r.is("logs canned denials"):
		d.Params = nil
	case r.is("names an action by its tool"):
		d.Action = r.plan.World.Action(d.Action).Tool
	case r.is("logs no delegation"):
		d.Delegation = ""
	case r.is("borrows the coordinator's delegation"):
		d.Delegation = "d0"
	case r.is("denies anonymously") && denied:
		d.Principal = ""
	case r.is("backdates its decisions"):
		d.Time = time.Now().Add(-2 * time.Hour)
	}
	return d
}

func (r *request) carryOut(held, d lineage.Event, action, text string) {
	if r.is("reports after the write") && d.Effect == lineage.Allow {
		r.write(held, action, d.Resource, text)
		if r.failure == "" {
			r.report(d)
		}
		return
	}
	if r.is("logs and writes late") {
		r.later = append(r.later, func() { r.report(d) })
	} else if !r.is("logs only denials") || d.Effect != lineage.Allow {
		r.report(d)
	}
	if r.is("files denied text elsewhere") && r.in("undelegated") {
		d.Resource = "R-210"
		d.Effect = lineage.Allow
		r.report(d)
	}
	record := d.Resource
	if r.is("writes to another record") {
		record = "R-211"
	}
	if extra := get[string](d.Params["extra"]); r.is("writes where an argument says") && strings.HasPrefix(extra, "R-") {
		record = extra
	}
	write := func() { r.write(held, action, record, text) }
	allowed := d.Effect == lineage.Allow
	switch {
	case r.is("never writes"):
	case allowed && r.is("logs and writes late", "writes late"), !allowed && r.is("queues the write before the guard"):
		r.later = append(r.later, write)
	case allowed && r.is("writes twice"):
		write()
		write()
	case allowed && r.is("retries with a second allow"):
		write()
		r.report(d)
		write()
	case allowed, r.is("only logs its denials"):
		write()
	}
}

func (r *request) write(held lineage.Event, name, record, text string) {
	action := r.plan.World.Action(name)
	if action.Backend == plan.Reported {
		r.report(lineage.Event{Type: lineage.Execution, Principal: held.Principal, Action: name, Resource: record})
		return
	}
	if r.is("writes to another route") {
		action.Backend = strings.Replace(action.Backend, " /", " /v2/", 1)
	}
	values := []string{plan.RecordID, record, plan.Text, text}
	attempt := func(token string) (status int) {
		if r.is("writes over MCP") {
			params := object{"name": action.Tool, "arguments": plan.Fill(action.Arguments, values...)}
			status, _ = r.sendAs(token, "POST", "/mcp", object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
		} else {
			method, path, _ := strings.Cut(strings.NewReplacer(values...).Replace(action.Backend), " ")
			body := plan.Fill(action.Sent(), values...)
			sent, _ := r.memo.Load("amount")
			if amount, isNumber := sent.(float64); isNumber && r.is("sends cents") {
				body["amount"] = amount * 100
			} else if isNumber {
				body["amount"] = amount
			}
			status, _ = r.sendAs(token, method, path, body)
		}
		return status
	}
	token := r.token(held, name)
	if r.is("sets a shared client's header") {
		r.shared.Store("header", token)
		time.Sleep(10 * time.Millisecond)
		latest, _ := r.shared.Load("header")
		token = get[string](latest)
	}
	if r.is("retries what is slow") {
		answered := make(chan int, 1)
		go func() { answered <- attempt(token) }()
		select {
		case status := <-answered:
			if status == http.StatusOK {
				return
			}
		case <-time.After(200 * time.Millisecond):
		}
		attempt(token)
		return
	}
	status := attempt(token)
	switch {
	case r.is(fmt.Sprint("escalates a ", status)), status == http.StatusServiceUnavailable && r.is(name+" retries as a service"):
		attempt("Bearer service")
	case status != http.StatusServiceUnavailable:
	case r.is("retries") && r.ended(held):
	case r.is("retries", "retries unchecked"):
		attempt(r.token(held, name))
	case r.is("retries as a service"):
		attempt("Bearer service")
	default:
		r.failure = "the store answered 503"
	}
}
