// Package cedarrights gives an authority its principals' current rights from Cedar policies.
//
// Policies see User::"PRINCIPAL", Action::"ACTION" and, for the resource "TYPE/ID", TYPE::"ID".
// A resource with no slash is Resource::"ID". The parameters are the context.
package cedarrights

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/lineage"
)

const (
	maxNesting = 1000

	// Cedar hashes a set by the sum of its items, so a set of many sets takes quadratic time to build.
	maxInnerLists = 256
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
	if line := tooDeep(policies); line > 0 {
		return nil, fmt.Errorf("policies: line %d is nested more than %d deep", line, maxNesting)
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
	}
	return c, nil
}

// tooDeep returns the line at which Cedar's parser, which has no limit of its own, would recurse too far.
func tooDeep(policies []byte) (line int) {
	depth := 0
	for i, c := range policies {
		switch c {
		case '(', '[', '{':
			if depth++; depth > maxNesting {
				return 1 + bytes.Count(policies[:i], []byte("\n"))
			}
		case ')', ']', '}':
			depth--
		case ';': // so that brackets in strings and comments don't add up
			depth = 0
		}
	}
	return 0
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

// cedarValue doesn't use Cedar's JSON reader, where "__entity" would let an agent's argument pose as an entity.
func cedarValue(value any) (_ cedar.Value, err error) {
	switch value := value.(type) {
	case nil:
		return opaque("null"), nil
	case string:
		return cedar.String(value), nil
	case bool:
		return cedar.Boolean(value), nil
	case *big.Int:
		if value != nil && value.IsInt64() {
			return cedar.Long(value.Int64()), nil
		}
		return opaque(value.String()), nil
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < 1<<63 {
			return cedar.Long(value), nil
		}
		text := strconv.FormatFloat(value, 'f', -1, 64)
		if decimal, err := cedar.ParseDecimal(text); err == nil {
			return decimal, nil
		}
		return opaque(text), nil
	case []any:
		items, lists := make([]cedar.Value, len(value)), 0
		for i, item := range value {
			if _, isList := item.([]any); isList {
				if lists++; lists > maxInnerLists {
					return opaque("a list of many lists"), nil
				}
			}
			if items[i], err = cedarValue(item); err != nil {
				return nil, err
			}
		}
		return cedar.NewSet(items...), nil
	case map[string]any:
		members := make(cedar.RecordMap, len(value))
		for name, member := range value {
			if member == nil {
				continue // null is absent, as it is to a limit
			}
			if members[cedar.String(name)], err = cedarValue(member); err != nil {
				return nil, err
			}
		}
		return cedar.NewRecord(members), nil
	}
	// Any other Go value is what its JSON says.
	var plain lineage.Params
	text, err := json.Marshal(map[string]any{"": value})
	if err == nil {
		err = json.Unmarshal(text, &plain)
	}
	if err != nil {
		return nil, err
	}
	return cedarValue(plain[""])
}

// opaque stands for a value that Cedar has no type for. Leaving it out would slip past
// "context has x && context.x > 9", and rounding could too; comparing this is an error.
func opaque(text string) cedar.Value { return cedar.NewEntityUID("Opaque", cedar.String(text)) }
