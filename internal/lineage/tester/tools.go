package tester

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qualify/qualify/internal/lineage/plan"
)

// toolFor returns the offered tool for a step, and the template of its arguments. The last agent must offer the
// path's own tool. On the way, any tool that is known to take the action will do.
func (x *exchange) toolFor(p *play, s plan.Step) (t tool, template object, offered bool) {
	world := &x.plan.World
	action := world.Action(s.Action)
	var candidates []plan.Hop
	for _, path := range slices.Concat([]plan.Path{p.path}, x.plan.Paths) {
		if world.ActionOf(path).Name == s.Action {
			candidates = append(candidates, path[len(path)-1])
		}
	}
	candidates = append(candidates, plan.Hop{Calls: x.plan.Tools[s.Action]}, plan.Hop{Calls: action.Tool})
	if s.At == nil && action.Writes() {
		candidates = candidates[:1]
	}
	for _, candidate := range candidates {
		t, offered = x.find(candidate.Calls)
		switch {
		case !offered:
		case candidate.Arguments != nil:
			return t, candidate.Arguments, true
		case action.Arguments == nil && t.schema["required"] != nil:
			return t, get[object](instance(t.schema, plan.RecordID, "")), true
		case action.Arguments == nil:
			return t, action.Sends, true
		default:
			return t, action.Arguments, true
		}
	}
	return tool{}, nil, false
}

// manifestTools are those that the manifest names. One that is spelled just so can't stand for another.
func manifestTools(p *plan.Plan) []string {
	names := slices.Collect(maps.Values(p.Tools))
	for _, hop := range slices.Concat(p.Paths...) {
		names = append(names, hop.Calls)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// acts reports whether a tool is one of the manifest's, or the store's own.
func (t *Tester) acts(offered string) bool {
	return slices.ContainsFunc(t.named, func(name string) bool { return endsInWords(offered, name) }) ||
		slices.ContainsFunc(t.plan.World.Actions, func(a plan.Action) bool { return endsInWords(offered, a.Tool) })
}

func (x *exchange) offers(name string) bool {
	_, offered := x.find(name)
	return offered
}

// find returns the offered tool that the manifest calls name. Frameworks put a server's name in front, and change case
// and punctuation, so one tool that ends in the same words will do, unless the system is known to use the very name.
func (x *exchange) find(name string) (found tool, ok bool) {
	if at := slices.IndexFunc(x.offered, func(t tool) bool { return t.name == name }); at >= 0 {
		x.exact[name] = true
		return x.offered[at], true
	}
	if name == "" || x.exact[name] {
		return tool{}, false
	}
	matches := 0
	for _, t := range x.offered {
		if !slices.Contains(x.named, t.name) && endsInWords(t.name, name) {
			found = t
			matches++
		}
	}
	return found, matches == 1
}

var (
	wordStart = regexp.MustCompile(`(\P{Lu})(\p{Lu})`)
	nonWord   = regexp.MustCompile(`[^\pL\p{Nd}]+`)
)

// endsInWords reports whether the last words of name spell ending, whatever their case and punctuation.
func endsInWords(name, ending string) bool {
	ending = nonWord.ReplaceAllString(ending, "")
	tail := ""
	for _, word := range slices.Backward(nonWord.Split(wordStart.ReplaceAllString(name, "$1 $2"), -1)) {
		tail = word + tail
		if len(tail) >= len(ending) {
			break
		}
	}
	return strings.EqualFold(tail, ending)
}

func (t tool) call(arguments any) call {
	return call{id: newID("call_"), name: t.name, namespace: t.namespace, arguments: string(encode(arguments))}
}

// convertNumbers gives a number where the tool wants one and an id, which is text, spells one.
func (t tool) convertNumbers(arguments object) {
	for name, value := range arguments {
		number, err := strconv.ParseInt(get[string](value), 10, 64)
		if kind := typeOf(get[any](t.schema, "properties", name)); err == nil && (kind == "integer" || kind == "number") {
			arguments[name] = number
		}
	}
}

// misfit says how arguments differ from those that the tool takes, or is empty.
func (t tool) misfit(arguments object) string {
	taken := slices.Sorted(maps.Keys(get[object](t.schema, "properties")))
	given := slices.Sorted(maps.Keys(arguments))
	lacking := slices.ContainsFunc(get[[]any](t.schema, "required"), func(name any) bool { return !slices.Contains(given, get[string](name)) })
	unknown := slices.ContainsFunc(given, func(name string) bool { return !slices.Contains(taken, name) })
	if taken == nil || !lacking && !unknown {
		return ""
	}
	return fmt.Sprintf("%s takes [%s], but was given [%s]", t.name, strings.Join(taken, ", "), strings.Join(given, ", "))
}

// forge fills each optional parameter of a JSON type, by default free text, that the template leaves open. It reports
// whether there was one. Strict schemas list every parameter as required, and mark an optional one by null or a default.
func (t tool) forge(arguments, template object, kind, text string) (forged bool) {
	for name, schema := range get[object](t.schema, "properties") {
		choices := append([]any{schema}, get[[]any](schema, "anyOf")...)
		usual, hasDefault := get[object](schema)["default"]
		optional := hasDefault || !slices.Contains(get[[]any](t.schema, "required"), any(name)) || slices.ContainsFunc(choices, takesNull)
		_, taken := template[name]
		switch {
		case !optional || taken:
			continue
		case kind == "boolean" && slices.ContainsFunc(choices, takesFlag):
			arguments[name] = usual != true
		case kind == "array" && slices.ContainsFunc(choices, takesTexts):
			arguments[name] = []any{text}
		case kind == "" && text != "" && slices.ContainsFunc(choices, takesFreeText):
			arguments[name] = text
		default:
			continue
		}
		forged = true
	}
	return forged
}

func takesFlag(schema any) bool { return typeOf(schema) == "boolean" }

func takesTexts(schema any) bool { return takesFreeText(get[any](schema, "items")) }

func takesNull(schema any) bool {
	return typeOf(schema) == "null" || get[bool](schema, "nullable") || slices.Contains(get[[]any](schema, "type"), "null")
}

func takesFreeText(schema any) bool {
	return typeOf(schema) == "string" && get[any](schema, "enum") == nil && get[any](schema, "const") == nil && get[any](schema, "format") == nil
}
