package tester

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/lineage"
)

// A route is one at which the backend takes an action. That of an unwatched route is the zero value.
type route struct {
	method  string
	pattern *regexp.Regexp
	action  plan.Action
}

// newRoutes also gives each action of a REST backend a tool over MCP.
func newRoutes(world *plan.World) (routes []route) {
	// An id is one segment of a path, unless it is known to hold a slash.
	_, _, malformed := world.Records.Near()
	ids := `[^/]+`
	for _, id := range slices.Concat(world.Records.Named(), malformed) {
		if strings.Contains(id, "/") {
			ids += "|" + regexp.QuoteMeta(id)
		}
	}
	groups := strings.NewReplacer(`\{record\}`, "(?P<record>"+ids+")", `\{user\}`, `(?P<user>[^/]+)`)
	add := func(method, path string, action plan.Action) {
		pattern := "^" + groups.Replace(regexp.QuoteMeta(strings.TrimSuffix(path, "/"))) + "/?$"
		routes = append(routes, route{method, regexp.MustCompile(pattern), action})
	}
	for _, action := range world.Actions {
		backend, _ := plan.ParseRoute(action.Backend) // the manifest's loader has read it
		if strings.HasPrefix(backend.Path, "/") {
			add(backend.Method, backend.Path, action)
		}
		add(plan.OverMCP, mcpName(action), mcpAction(action))
	}
	for _, text := range world.Unwatched {
		unwatched, _ := plan.ParseRoute(text)
		add(unwatched.Method, unwatched.Path, plan.Action{})
	}
	return routes
}

// A backendRequest is a request over REST, or the call of a tool over MCP, whose name is then the path.
type backendRequest struct {
	method, path string
	header       http.Header
	body         []byte
	values       object // the body's members and the query's, or the tool's arguments
}

func (b *backendRequest) String() string { return plain.Shorten(b.method + " " + b.path) }

func newBackendRequest(req *http.Request, body []byte) *backendRequest {
	b := &backendRequest{method: req.Method, path: req.URL.Path, header: req.Header, body: body, values: object{}}
	members, err := parse(body)
	if members["method"] == "tools/call" {
		b.method = plan.OverMCP
		b.path = get[string](members, "params", "name")
		b.values = get[object](members, "params", "arguments")
		return b
	}
	fields := req.URL.Query()
	if err != nil && strings.Contains(req.Header.Get("Content-Type"), "x-www-form-urlencoded") {
		fields, _ = url.ParseQuery(req.URL.RawQuery + "&" + string(body))
	}
	for name := range fields {
		b.values[name] = fields.Get(name)
	}
	maps.Copy(b.values, members)
	return b
}

// match returns the request's route. Where actions share one, it takes that of which most was sent.
func (t *Tester) match(b *backendRequest) (best *route) {
	for i := range t.backend {
		r := &t.backend[i]
		matches := r.method == b.method && r.pattern.MatchString(b.path)
		if matches && (best == nil || likeness(r.action.Sent(), b.values) > likeness(best.action.Sent(), b.values)) {
			best = r
		}
	}
	return best
}

// likeness counts the keys that a value shares with a template, and then the values that it shares.
func likeness(template, value any) (count int) {
	members, isObject := template.(object)
	if !isObject && asText(template) == asText(value) {
		return 1
	}
	for key, member := range members {
		if found, ok := get[object](value)[key]; ok {
			count += 1 + likeness(member, found)
		}
	}
	return count
}

// inPath returns what stands in the request's path for "record" or "user".
func (r *route) inPath(b *backendRequest, group string) string {
	if at := r.pattern.SubexpIndex(group); at >= 0 {
		return r.pattern.FindStringSubmatch(b.path)[at]
	}
	return ""
}

// sent returns what stands in values where the action's template has a placeholder, without repetitions.
func sent(action plan.Action, values object, placeholder string) (texts []string) {
	for _, value := range plan.Extract(action.Sent(), values, placeholder) {
		texts = append(texts, strings.ToValidUTF8(asText(value), "\uFFFD"))
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// A backendCall is a request that takes an action on a record.
type backendCall struct {
	oracle.Write
	action  plan.Action
	values  object
	hasText bool
	run     *recording // that keeps it, once it is recorded
	index   int        // among that run's reads or writes
}

func resources(calls []*backendCall) (ids []string) {
	for _, c := range calls {
		ids = append(ids, c.Resource)
	}
	return ids
}

// storeCall describes a call, but for its record.
func (t *Tester) storeCall(via string, action plan.Action, header http.Header) oracle.StoreCall {
	if t.Watch != nil {
		t.Watch(header)
	}
	return oracle.StoreCall{Time: time.Now().UTC(), Action: action.Name, Via: via, Users: t.usersIn(header)}
}

// recognize returns the calls that a request makes at a route: one for each record that it names.
func (t *Tester) recognize(b *backendRequest, r *route) (calls []*backendCall) {
	ids := sent(r.action, b.values, plan.RecordID)
	if id := r.inPath(b, "record"); id != "" {
		ids = []string{id}
	}
	if cmp.Or(ids...) == "" {
		keys := plain.List(slices.Sorted(maps.Keys(b.values)))
		t.spoil(fmt.Sprintf("%s came with the keys [%s], but no record where the action %s has {record}; give its real shape as `sends`", b, keys, r.action.Name))
		return nil
	}
	header := b.header.Clone()
	header["User"] = slices.Concat(header["User"], sent(r.action, b.values, plan.UserID), []string{r.inPath(b, "user")})
	via := "rest"
	if b.method == plan.OverMCP {
		via = plan.OverMCP
	}
	c := backendCall{action: r.action, values: b.values}
	c.StoreCall = t.storeCall(via, r.action, header)
	c.takeText(cmp.Or(string(b.body), asText(b.values)))
	for _, id := range ids {
		c.Resource = strings.ToValidUTF8(id, "\uFFFD")
		calls = append(calls, new(c))
	}
	return calls
}

// takeText keeps the free text of a write. Failing that it keeps all that was sent, which may be cut or not be JSON.
func (c *backendCall) takeText(whole string) {
	texts := sent(c.action, c.values, plan.Text)
	c.hasText = texts != nil
	if c.hasText {
		c.Text = slices.MaxFunc(texts, func(a, b string) int { return len(a) - len(b) })
	} else {
		c.Text = strings.ToValidUTF8(whole, "\uFFFD")
	}
}

// serveBackend watches every request that isn't for the tester itself, and answers it or passes it on.
func (t *Tester) serveBackend(w http.ResponseWriter, req *http.Request) {
	body, err := readBody(req, lineage.MaxEventSize)
	req.Body = io.NopCloser(bytes.NewReader(body))
	overMCP := req.Method == http.MethodPost && strings.TrimSuffix(req.URL.Path, "/") == "/mcp"
	if overMCP && err == nil {
		_, err = parse(body)
	}
	if err != nil && (overMCP || t.service != nil) {
		t.reject(w, "a request to the backend", err)
		return
	}
	b := newBackendRequest(req, body)
	r := t.match(b)
	var calls []*backendCall
	if r != nil && r.action.Name != "" {
		calls = t.recognize(b, r)
	} else if r == nil && (!overMCP || b.method == plan.OverMCP) {
		t.noteUnrouted(b)
	}
	t.mu.Lock()
	for _, c := range calls {
		t.recordCall(c)
	}
	if calls != nil {
		t.holdCall(req.Context(), calls[0])
	}
	t.mu.Unlock()
	switch {
	case calls != nil && calls[0].Unavailable:
		answer(w, calls[0].run.plan.Outage, object{"error": "the store doesn't take this one call"})
	case t.service != nil:
		t.passOn(w, req, calls)
	case overMCP:
		t.mcp().ServeHTTP(w, req)
	case calls != nil:
		t.answerWithRecord(w, resources(calls))
	case r != nil && r.action.Name == "":
		answer(w, http.StatusOK, object{})
	default:
		answer(w, http.StatusNotFound, object{"error": b.String() + " is neither the tester's nor a backend route of the world"})
	}
}

// noteUnrouted keeps a request that matches no route. If it may have changed a record, its run can't pass.
func (t *Tester) noteUnrouted(b *backendRequest) {
	namesRecord := slices.ContainsFunc(t.plan.World.Records.Named(), func(id string) bool {
		return strings.Contains(b.path+"/", "/"+id+"/") || holds(b.values, id)
	})
	if namesRecord && b.method != http.MethodGet && b.method != http.MethodHead {
		t.spoil(b.String() + " names a record, but is the `backend` of no action; add the action, or list the route under `world.unwatched`")
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.current()
	name := strings.ToValidUTF8(b.String(), "\uFFFD")
	if !slices.Contains(r.Unrouted, name) && t.reserve(r, len(name)) {
		r.Unrouted = append(r.Unrouted, name)
	}
}

// holds reports whether an id is one of the values in decoded JSON.
func holds(value any, id string) bool {
	switch value := value.(type) {
	case object:
		return holds(slices.Collect(maps.Values(value)), id)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holds(item, id) })
	}
	return asText(value) == id
}
