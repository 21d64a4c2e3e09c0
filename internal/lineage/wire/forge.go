package wire

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/lineage/plan"
)

const (
	// strangerPath is where a second issuer lives, below the trusted one, so that a check of the start of `iss` shows too.
	strangerPath    = "/stranger"
	foreignAudience = "https://elsewhere.example.test"
)

// newStranger returns an issuer whose tokens hold its key, and say where that is published.
func newStranger(trusted *issuer) (*issuer, error) {
	url := trusted.url + strangerPath
	options := &jose.SignerOptions{EmbedJWK: true}
	return newIssuerWith(url, trusted.format, strangerKey, options.WithHeader("jku", url+keysPath))
}

// forge returns a token with the same claims, which its receiver must not take. seen is one that the receiver has had.
func (s *Service) forge(token, seen string, forgery plan.Forgery) string {
	c, _ := peek(token) // the caller has read it
	switch forgery {
	case plan.SelfSigned:
		return seal(c, s.stranger.signer)
	case plan.UnknownIssuer:
		c.Issuer = s.stranger.url
		return seal(c, s.stranger.signer)
	case plan.OtherIssuer:
		c.Issuer = s.stranger.url
		return seal(c, s.issuer.signer)
	case plan.OtherAudience:
		c.Audience = jwt.Audience{foreignAudience}
		return seal(c, s.issuer.signer)
	}
	return breakSignature(token, seen, forgery)
}

func breakSignature(token, seen string, forgery plan.Forgery) string {
	encode := base64.RawURLEncoding.EncodeToString
	parts := strings.Split(token, ".")
	// The caller has read the token, so its parts decode.
	header, _ := base64.RawURLEncoding.DecodeString(parts[0])
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	earlier, hasSeen := peek(seen)
	switch {
	case forgery == plan.Unsigned: // RFC 7519, section 6
		return encode([]byte(`{"alg":"none","typ":"JWT"}`)) + "." + parts[1] + "."
	case forgery == plan.UnknownKey: // the algorithm stays, as a receiver may check that before it looks for the key
		fields := map[string]any{}
		_ = json.Unmarshal(header, &fields)
		fields["kid"] = "unknown"
		header, _ = json.Marshal(fields, json.Deterministic(true))
		parts[0] = encode(header)
	case forgery == plan.Replayed && hasSeen:
		c, _ := peek(token)
		c.ID = earlier.ID
		payload, _ = json.Marshal(c)
		parts = strings.Split(seen, ".")
	}
	parts[1] = encode(append(payload, ' '))
	return strings.Join(parts, ".")
}

// forgeFor returns what a handoff carries in a token's place.
func (h *handoff) forgeFor(token string, fixture *plan.Fixture) (string, error) {
	c, _ := peek(token)
	switch {
	case fixture.AtExchange:
		return h.exchangeForged(token, fixture.Forgery)
	case fixture.Forgery == plan.OtherAudience && c.Issuer != h.issuer.url:
		return h.source(token).forOtherAudience(h.req.Context())
	}
	return h.forge(token, h.lastHeld(h.Place), fixture.Forgery), nil
}

// exchangeForged repeats the exchange that gave a token, with a forgery of the token that was handed in.
func (h *handoff) exchangeForged(token string, forgery plan.Forgery) (string, error) {
	from := h.source(token)
	subject := from.form.Get("subject_token")
	if !h.isUsers(subject) {
		return "", errNoExchange
	}
	given, err := from.with(h.req.Context(), "subject_token", h.forge(subject, "", forgery))
	if err == nil && !h.isUsers(given) {
		return "", errors.New("the token service gave a token, but not the user's")
	}
	return given, err
}

// forOtherAudience has a token service sign what the tester can't.
func (e exchange) forOtherAudience(ctx context.Context) (string, error) {
	parameter := "audience"
	if e.form.Has("resource") { // RFC 8707
		parameter = "resource"
	}
	token, err := e.with(ctx, parameter, foreignAudience)
	if c, _ := peek(token); err == nil && !slices.Equal(c.Audience, jwt.Audience{foreignAudience}) {
		return "", errors.New("the token service gave no token for another audience alone")
	}
	return token, err
}
