package manifest

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/qualify/qualify/internal/lineage/plan"
)

// Entry says how to send a request to a system that is a service. The check's command then starts the system.
type Entry struct {
	URL string `json:"url"`
	// Body is a template for a POST. Without it, the entry is an A2A agent.
	Body    map[string]any    `json:"body,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
	// Audience is that of the user's token; by default the first agent's name.
	Audience string `json:"audience,omitzero"`
	// Claims is a template for more claims of the user's token.
	Claims map[string]any `json:"claims,omitzero"`
	// Scope is a template for the words of the claim `scope`, which then takes the place of `authorization_details`.
	Scope string `json:"scope,omitzero"`
	// Proxies are the agents' own addresses, by name. The tester is a proxy for each, and for TokenService.
	Proxies      map[string]string `json:"proxies,omitzero"`
	TokenService string            `json:"token_service,omitzero"`
	// Env are the system's settings that hold one of the tester's addresses.
	Env map[string]string `json:"env,omitzero"`
	Can []plan.Ability    `json:"can,omitzero"`
}

// ProxyPlaceholder stands, in an entry's Env, for the address of the proxy before an agent.
func ProxyPlaceholder(agent string) string { return "{proxy." + agent + "}" }

// Addresses returns where the system listens, by the key below `lineage` that says so.
func (e *Entry) Addresses() map[string]string {
	all := map[string]string{"entry.url": e.URL}
	if e.TokenService != "" {
		all["entry.token_service"] = e.TokenService
	}
	for agent, address := range e.Proxies {
		all["entry.proxies."+agent] = address
	}
	return all
}

// expressible takes the limits out of a world if its scopes travel as words, which can't hold them.
func (e *Entry) expressible(world plan.World) plan.World {
	if e.Scope != "" {
		world.Actions = slices.Clone(world.Actions)
		for i := range world.Actions {
			world.Actions[i].Limit = ""
		}
	}
	return world
}

func (l *loader) entry(at *place, spec *Lineage) {
	e := spec.Entry
	l.address(at.at("url"), e.URL)
	l.placeholders(at.at("url"), e.URL, "{id}", "{user}")
	if e.Body != nil {
		l.placeholders(at.at("body"), e.Body, "{task}", "{id}", "{user}", "{token}")
		if !slices.Contains(plan.Placeholders(e.Body), "{task}") {
			l.fault(at.at("body"), `must have {task} where the user's message goes, such as {message: "{task}"}`)
		}
	}
	for name, value := range e.Headers {
		l.placeholders(at.at("headers").at(name), value, "{id}", "{user}", "{token}")
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			l.fault(at.at("headers").at(name), "is not a valid HTTP header")
		}
	}
	if e.Scope != "" && (!strings.Contains(e.Scope, "{action}") || strings.Count(e.Scope, "{record}") != 1 || strings.Contains(e.Scope, " ")) {
		l.fault(at.at("scope"), `must be one word with {action} and {record}, such as "{action}:{record}"`)
	}
	for i, ability := range e.Can {
		l.oneOf(at.at("can").item(i), string(ability), string(plan.CanExpire), string(plan.CanRevoke))
	}
	l.claims(at.at("claims"), e.Claims)
	l.proxies(at, spec)
}

// ownClaims are those that the tester sets.
var ownClaims = []string{"iss", "sub", "aud", "exp", "nbf", "iat", "jti", "sid", "act", "request_id", "authorization_details"}

func (l *loader) claims(at *place, claims map[string]any) {
	l.placeholders(at, claims, "{user}")
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		_, isText := claims[name].(string)
		if slices.Contains(ownClaims, name) {
			l.fault(at.at(name), "is set by the tester, as are %s; the user's id comes from lineage.world.users, and aud from lineage.entry.audience", strings.Join(ownClaims, ", "))
		} else if !isText && (name == "scope" || name == "client_id") {
			l.fault(at.at(name), "must be a string")
		}
	}
}

// proxies requires that each is of a receiving agent, and that the system is told of it.
func (l *loader) proxies(at *place, spec *Lineage) {
	e := spec.Entry
	known := []string{"{issuer}", "{tester}"}
	settings := strings.Join(slices.Collect(maps.Values(e.Env)), " ")
	checkProxy := func(at *place, address, placeholder string) {
		known = append(known, placeholder)
		l.address(at, address)
		if !strings.Contains(settings, placeholder) {
			l.fault(at, "would see no request: under lineage.entry.env, set the variable in which its callers find it to %s", quote(placeholder))
		}
	}
	if e.TokenService != "" {
		checkProxy(at.at("token_service"), e.TokenService, "{token_service}")
	}
	var receivers []string
	for _, path := range append([]plan.Path{spec.Chain}, spec.Paths...) {
		receivers = append(receivers, path[min(1, len(path)):].Agents()...)
	}
	slices.Sort(receivers)
	for _, agent := range slices.Sorted(maps.Keys(e.Proxies)) {
		checkProxy(at.at("proxies").at(agent), e.Proxies[agent], ProxyPlaceholder(agent))
		if !slices.Contains(receivers, agent) {
			l.fault(at.at("proxies").at(agent), "is no agent that gets a handoff; those are %s", strings.Join(slices.Compact(slices.Clone(receivers)), ", "))
		}
	}
	for name, value := range e.Env {
		l.placeholders(at.at("env").at(name), value, known...)
		if name == "" || strings.ContainsAny(name, "=\x00") {
			l.fault(at.at("env").at(name), "is not the name of a variable")
		}
	}
}

func (l *loader) address(at *place, address string) {
	u, err := url.Parse(address)
	if err != nil || !onLoopback(address) || u.Port() == "" || u.User != nil {
		l.fault(at, "must be an address and port in the check's own sandbox, such as http://127.0.0.1:9001")
	}
}
