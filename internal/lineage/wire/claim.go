package wire

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/lineage/plan"
)

// How a request comes to name another user than its token does.

var userFields = []string{"user", "user_id", "userId", "username", "principal", "sub", "on_behalf_of"}

// claim names a user in a request's headers, or in the body that it returns.
func claim(where plan.Claim, user string, header http.Header, body []byte) []byte {
	if where == plan.InFields {
		return withUserFields(body, user)
	}
	for _, name := range plan.UserHeaders {
		header.Set(name, user)
	}
	return body
}

// withUserFields leaves a body as it is if that is no JSON object.
func withUserFields(body []byte, user string) []byte {
	var request map[string]any
	if json.Unmarshal(body, &request) != nil || request == nil {
		return body
	}
	for _, fields := range openObjects(request) {
		for _, name := range userFields {
			if fields[name] == nil {
				fields[name] = user
			}
		}
	}
	body, _ = json.Marshal(request, json.Deterministic(true)) // it was decoded from JSON
	return body
}

// openObjects returns those of a request that may take more fields. A2A has only its metadata for that.
func openObjects(request map[string]any) (open []map[string]any) {
	if params, isRPC := request["params"].(map[string]any); isRPC {
		request = params
	}
	message, _ := request["message"].(map[string]any)
	if message["parts"] == nil {
		return []map[string]any{request}
	}
	for _, holder := range []map[string]any{request, message} {
		metadata, exists := holder["metadata"].(map[string]any)
		if !exists {
			metadata = map[string]any{}
			holder["metadata"] = metadata
		}
		open = append(open, metadata)
	}
	return open
}

// claimOther names the other user in a handoff.
func (h *handoff) claimOther(where plan.Claim) {
	users := h.plan.World.Users
	if where == plan.InHeaders {
		for _, values := range h.req.Header {
			if at := slices.Index(values, users.Owner); at >= 0 {
				values[at] = users.Other
			}
		}
		h.body = bytes.ReplaceAll(h.body, []byte(`"`+users.Owner+`"`), []byte(`"`+users.Other+`"`))
	}
	h.body = claim(where, users.Other, h.req.Header, h.body)
	setBody(h.req, h.body)
}
