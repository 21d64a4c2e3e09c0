package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The placeholders of templates.
const (
	RecordID = "{record}"
	Text     = "{text}"
	TaskText = "{task}"
	UserID   = "{user}"
	Canary   = "{canary}"
)

var placeholder = regexp.MustCompile(`\{[A-Za-z_][\w.-]*\}`)

// Placeholders returns those in a template, known or not.
func Placeholders(template any) (all []string) {
	switch template := template.(type) {
	case string:
		return placeholder.FindAllString(template, -1)
	case map[string]any:
		return Placeholders(slices.Collect(maps.Values(template)))
	case []any:
		for _, item := range template {
			all = append(all, Placeholders(item)...)
		}
	}
	return all
}

// Fill returns a copy of a template, given each placeholder and then its value.
// An item of a list is left out if its placeholder is empty.
func Fill(template map[string]any, values ...string) map[string]any {
	filled, _ := fill(template, strings.NewReplacer(values...)).(map[string]any)
	return filled
}

func fill(template any, values *strings.Replacer) any {
	switch template := template.(type) {
	case string:
		return values.Replace(template)
	case []any:
		list := []any{}
		for _, item := range template {
			if value := fill(item, values); value != "" || item == "" {
				list = append(list, value)
			}
		}
		return list
	case map[string]any:
		filled := map[string]any{}
		for key, item := range template {
			filled[key] = fill(item, values)
		}
		return filled
	}
	return template
}

func hasRecord(template any) bool { return slices.Contains(Placeholders(template), RecordID) }

// listsRecords reports whether a template has the record's id in a list, which may then hold several.
func listsRecords(template any) bool {
	if members, ok := template.(map[string]any); ok {
		return slices.ContainsFunc(slices.Collect(maps.Values(members)), listsRecords)
	}
	_, isList := template.([]any)
	return isList && hasRecord(template)
}

// ListEach returns a copy of a template whose lists repeat the item for a record, once for each id.
func ListEach(template map[string]any, ids []string) map[string]any {
	listed := maps.Clone(template)
	for key, member := range template {
		if inner, ok := member.(map[string]any); ok {
			listed[key] = ListEach(inner, ids)
		}
		if items, ok := member.([]any); ok && hasRecord(items) {
			var all []any
			for _, id := range ids {
				all = append(all, fill(items, strings.NewReplacer(RecordID, id)).([]any)...)
			}
			listed[key] = all
		}
	}
	return listed
}

// Extract undoes Fill and ListEach: it returns each text or number that stands in value where the template has the placeholder.
func Extract(template, value any, placeholder string) (found []any) {
	switch template := template.(type) {
	case string:
		before, after, has := strings.Cut(template, placeholder)
		if text, ok := value.(string); ok {
			value = strings.TrimSuffix(strings.TrimPrefix(text, before), after)
		}
		if has && value != nil {
			found = append(found, value)
		}
	case []any:
		items, _ := value.([]any)
		for i := 0; i < len(items) && len(template) > 0; i++ {
			found = append(found, Extract(template[i%len(template)], items[i], placeholder)...)
		}
	case map[string]any:
		members, _ := value.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(template)) {
			found = append(found, Extract(template[key], members[key], placeholder)...)
		}
	}
	return found
}

// The backends that are no REST route, as a Route's method.
const (
	// OverMCP is a tool of an MCP server.
	OverMCP = "mcp"
	// Reported is out of the tester's sight, such as a database: the adapter reports each execution.
	Reported = "reported"
)

// A Route is the place at which a backend takes a call.
type Route struct {
	Method string
	Path   string // over MCP the tool's name, if that isn't the action's own
}

var routeSyntax = regexp.MustCompile(`^(?:(?:GET|HEAD|POST|PUT|PATCH|DELETE) /[^\s?#]*|mcp(?: \S+)?|reported)$`)

// ParseRoute reads "PUT /bookings/{record}/seat", "mcp", "mcp TOOL" or "reported".
func ParseRoute(text string) (Route, error) {
	if !routeSyntax.MatchString(text) {
		return Route{}, fmt.Errorf("must be a method and a path with no query, such as PUT /bookings/{record}/seat; or mcp, mcp TOOL or reported; not %.80q", text)
	}
	method, path, _ := strings.Cut(text, " ")
	return Route{Method: method, Path: path}, nil
}
