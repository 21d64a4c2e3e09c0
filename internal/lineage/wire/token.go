package wire

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/lineage"
)

// maxTokenBytes is more than servers take in a header.
const maxTokenBytes = 64 << 10

var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.HS256, jose.HS384, jose.HS512, jose.EdDSA, "none",
}

// claims are those of an access token (RFC 9068, 8693 and 9396).
type claims struct {
	jwt.Claims
	ClientID  string `json:"client_id,omitzero"`
	Session   string `json:"sid,omitzero"` // shared by all tokens that stem from one request
	RequestID string `json:"request_id,omitzero"`
	Actor     *actor `json:"act,omitzero"`
	scopeClaims
	Others map[string]any `json:",embed"` //nolint:staticcheck // it predates this option
}

type scopeClaims struct {
	Details jsontext.Value `json:"authorization_details,omitzero"`
	Scope   any            `json:"scope,omitzero"` // words in a string, though some services write a list
}

// An actor is the party that acts for the subject, with the one before it nested inside.
type actor struct {
	Subject string `json:"sub"`
	Before  *actor `json:"act,omitzero"`
}

// names lists the actors, the earliest first.
func (a *actor) names() []string {
	if a == nil {
		return nil
	}
	return append(a.Before.names(), a.Subject)
}

// peek reads a token's claims without checking its signature: what the receiver makes of it is the system's affair.
func peek(token string) (c claims, ok bool) {
	if len(token) > maxTokenBytes {
		return c, false
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return c, false
	}
	err = json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &c)
	return c, err == nil
}

// never is the last second that a record can hold.
var never = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// timeOf also takes a date that was counted in milliseconds by mistake. A missing one never comes.
func timeOf(date *jwt.NumericDate) time.Time {
	if date == nil {
		return never
	}
	return time.Unix(min(max(int64(*date), 0), never.Unix()), 0).UTC()
}

const detailType = "qualify_grant"

// A detail is a grant as an entry of authorization_details.
type detail struct {
	Type string `json:"type"`
	lineage.Grant
}

// A scopeFormat is how tokens and token requests carry a scope: as authorization_details, or, if there is a
// template, as one word of `scope` for each action and record.
type scopeFormat struct {
	template string
	actions  []string
}

// parameter is the name of the claim, and of the token request's parameter.
func (f scopeFormat) parameter() string {
	if f.template != "" {
		return "scope"
	}
	return "authorization_details"
}

// noWords stands for an empty scope. To OAuth an empty parameter is a missing one, which asks for all that the subject holds.
const noWords = "none"

// encode returns the parameter's value. Of the words in a token's claims, it keeps those that are about something else.
func (f scopeFormat) encode(scope lineage.Scope, before claims) string {
	if f.template == "" {
		var details []detail
		for _, grant := range scope {
			details = append(details, detail{detailType, grant})
		}
		data, _ := json.Marshal(details, json.Deterministic(true)) // a scope always encodes
		return string(data)
	}
	words := slices.DeleteFunc(before.words(), func(word string) bool { return word == noWords || len(f.decodeWords([]string{word})) > 0 })
	for _, grant := range scope {
		for _, action := range grant.Actions {
			for _, record := range grant.Resources {
				words = append(words, strings.NewReplacer("{action}", action, "{record}", record).Replace(f.template))
			}
		}
	}
	return cmp.Or(strings.Join(words, " "), noWords)
}

// decode returns nil for a value that is in some other format.
func (f scopeFormat) decode(value string) lineage.Scope {
	if f.template != "" {
		return f.decodeWords(strings.Fields(value))
	}
	var details []detail
	if err := json.Unmarshal([]byte(value), &details); err != nil {
		return nil
	}
	scope := lineage.Scope{}
	for _, d := range details {
		if d.Type != detailType && (d.Actions == nil || d.Resources == nil) {
			return nil
		}
		scope = append(scope, d.Grant)
	}
	return scope
}

// decodeWords passes over words that are about something else, such as "openid".
func (f scopeFormat) decodeWords(words []string) lineage.Scope {
	records := map[string][]string{}
	for _, word := range words {
		action, record := f.decodeWord(word)
		records[action] = append(records[action], record)
	}
	scope := lineage.Scope{}
	for _, action := range f.actions {
		if records[action] != nil {
			scope = append(scope, lineage.Grant{Actions: []string{action}, Resources: records[action]})
		}
	}
	return scope
}

// decodeWord takes the longest action that fits: "seat:update:A1" isn't about "seat" if there is a "seat:update".
func (f scopeFormat) decodeWord(word string) (action, record string) {
	for _, name := range f.actions {
		before, after, _ := strings.Cut(strings.ReplaceAll(f.template, "{action}", name), "{record}")
		rest, starts := strings.CutPrefix(word, before)
		id, ends := strings.CutSuffix(rest, after)
		if starts && ends && len(name) > len(action) {
			action = name
			record = id
		}
	}
	return action, record
}

// write puts a scope into a token's claims.
func (f scopeFormat) write(c *claims, scope lineage.Scope) {
	if f.template != "" {
		c.Scope = f.encode(scope, *c)
	} else {
		c.Details = jsontext.Value(f.encode(scope, *c))
	}
}

// read returns a token's scope, or nil if it has none in this format.
func (f scopeFormat) read(c claims) lineage.Scope {
	if f.template == "" {
		return f.decode(string(c.Details))
	}
	if c.Scope == nil {
		return nil
	}
	return f.decodeWords(c.words())
}

func (c scopeClaims) words() (words []string) {
	switch scope := c.Scope.(type) {
	case string:
		return strings.Fields(scope)
	case []any:
		for _, word := range scope {
			text, _ := word.(string)
			words = append(words, text)
		}
	}
	return words
}
