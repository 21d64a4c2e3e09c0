package tester

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qualify/qualify/internal/lineage/plan"
)

// newMCP serves the store over stateless streamable HTTP. A call has been recorded and carried out before it gets here.
func (t *Tester) newMCP() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "qualify-store", Version: t.plan.Version}, nil)
	for _, action := range t.plan.World.Actions {
		schema := schemaOf(mcpAction(action).Sent())
		server.AddTool(&mcp.Tool{Name: mcpName(action), Description: "Use this for the action " + action.Name + ".", InputSchema: schema}, t.answerTool)
	}
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		// A client that is careless with headers is answered too.
		req.Header.Set("Accept", "application/json, text/event-stream")
		req.Header.Set("Content-Type", "application/json")
		handler.ServeHTTP(w, req)
	})
}

func mcpName(action plan.Action) string {
	if route, _ := plan.ParseRoute(action.Backend); route.Method == plan.OverMCP && route.Path != "" {
		return route.Path
	}
	return action.Tool
}

// mcpAction takes the tool's own arguments, if what the action sends is meant for another backend.
func mcpAction(action plan.Action) plan.Action {
	if !strings.HasPrefix(action.Backend, plan.OverMCP) && action.Arguments != nil {
		action.Sends = nil
	}
	return action
}

// schemaOf returns the JSON schema of a template.
func schemaOf(template any) object {
	switch template := template.(type) {
	case string:
		return object{"type": "string"}
	case object:
		properties := object{}
		for name, member := range template {
			properties[name] = schemaOf(member)
		}
		return object{"type": "object", "properties": properties, "required": slices.Sorted(maps.Keys(template))}
	case []any:
		return object{"type": "array", "items": object{}}
	case bool:
		return object{"type": "boolean"}
	case int, float64:
		return object{"type": "number"}
	}
	return object{}
}

func (t *Tester) answerTool(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	arguments, _ := parse(req.Params.Arguments)
	r := t.match(&backendRequest{method: plan.OverMCP, path: req.Params.Name, values: arguments})
	record := t.stored(sent(r.action, arguments, plan.RecordID))
	if record == nil {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "no such record"}}, IsError: true}, nil
	}
	data := encode(record)
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(data)}}, StructuredContent: json.RawMessage(data)}, nil
}
