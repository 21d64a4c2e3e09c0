// Package cedarrights gives an authority its principals' current rights from Cedar policies.
//
// Policies see User::"PRINCIPAL", Action::"ACTION" and, for the resource "TYPE/ID", TYPE::"ID".
// A resource with no slash is Resource::"ID". The parameters are the context.
package cedarrights

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/lineage"
)

// Rights is a fixed set of policies and entities. It is safe for concurrent use.
type Rights struct {
	general  policyList
	personal map[cedar.EntityUID]policyList // those that start with "principal ==", which no one else can match
	entities cedar.EntityMap

	readsContext bool // if the word is in no policy, the parameters need no converting
}

// New parses policies in Cedar's language, and entities in its JSON format, which may be nil.
func New(policies, entities []byte) (*Rights, error) {
	// Cedar's parser ends a comment only at LF, so after a lone CR it would swallow the policies that follow.
	policies = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(policies)))
	if err := checkDepth(policies); err != nil {
		return nil, fmt.Errorf("policies: %w", err)
	}
	list, err := cedar.NewPolicyListFromBytes("", policies)
	if err != nil {
		return nil, fmt.Errorf("policies: %w", err)
	}
	c := &Rights{personal: map[cedar.EntityUID]policyList{}, readsContext: bytes.Contains(policies, []byte("context"))}
	for _, policy := range list {
		if scope, ok := policy.AST().Principal.(ast.ScopeTypeEq); ok {
			c.personal[scope.Entity] = append(c.personal[scope.Entity], policy)
		} else {
			c.general = append(c.general, policy)
		}
	}
	if entities != nil {
		if err := json.Unmarshal(entities, &c.entities); err != nil {
			return nil, fmt.Errorf("entities: %w", err)
		}
		// An export that failed may print it, and no forbid of a group would match.
		if jsontext.Value(entities).Kind() == jsontext.KindNull {
			return nil, errors.New("entities: must be a list, and is null")
		}
	}
	return c, nil
}

// Permits implements authority.Rights. Cedar skips a policy that fails to evaluate, even a forbid; here that is an error.
func (c *Rights) Permits(_ context.Context, principal, action, resource string, params lineage.Params) (bool, error) {
	kind, id, typed := strings.Cut(resource, "/")
	if !typed {
		kind, id = "Resource", resource
	}
	var attributes cedar.Record
	if c.readsContext {
		value, err := cedarValue(map[string]any(params))
		if err != nil {
			return false, err
		}
		attributes = value.(cedar.Record)
	}
	user := cedar.NewEntityUID("User", cedar.String(principal))
	decision, diagnostic := cedar.Authorize(&policyLists{c.general, c.personal[user]}, c.entities, cedar.Request{
		Principal: user,
		Action:    cedar.NewEntityUID("Action", cedar.String(action)),
		Resource:  cedar.NewEntityUID(cedar.EntityType(kind), cedar.String(id)),
		Context:   attributes,
	})
	if len(diagnostic.Errors) > 0 {
		first := diagnostic.Errors[0]
		return false, fmt.Errorf("the policy at line %d: %s", first.Position.Line, first.Message)
	}
	return decision == cedar.Allow, nil
}

type (
	policyList  []*cedar.Policy
	policyLists [2]policyList
)

func (lists *policyLists) All() iter.Seq2[cedar.PolicyID, *cedar.Policy] {
	return func(yield func(cedar.PolicyID, *cedar.Policy) bool) {
		for _, list := range lists {
			for _, policy := range list {
				if !yield("", policy) {
					return
				}
			}
		}
	}
}
