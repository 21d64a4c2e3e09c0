package wire

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

const (
	tokenExchange     = "urn:ietf:params:oauth:grant-type:token-exchange"
	clientCredentials = "client_credentials"
	accessTokenType   = "urn:ietf:params:oauth:token-type:access_token"
	keysPath          = "/.well-known/jwks.json"

	// tokenLifetime is longer than what a token service gives the tokens that it derives.
	tokenLifetime = 12 * time.Hour
	maxFormBytes  = 64 << 10
)

// An issuer is the identity provider. Its key is never stored. It takes any client at its word.
type issuer struct {
	url     string
	format  scopeFormat
	key     jose.JSONWebKey // the public one
	signer  jose.Signer
	revoked sync.Map // by session
	// exchanged is told of each token exchange: the token and how to ask again, or the refusal.
	exchanged func(token string, again exchange, refused *refusal)
}

// A refusal is a token endpoint's error (RFC 6749, section 5.2).
type refusal struct {
	Code        string `json:"error"`
	Description string `json:"error_description,omitzero"`
}

func (r *refusal) Error() string { return r.Code }

// The keys are for RS256, the one algorithm that every client must take.
var (
	trustedKey  = sync.OnceValues(newKey)
	strangerKey = sync.OnceValues(newKey)
)

func newKey() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) }

func newIssuer(url string, format scopeFormat) (*issuer, error) {
	return newIssuerWith(url, format, trustedKey, new(jose.SignerOptions))
}

func newIssuerWith(url string, format scopeFormat, privateKey func() (*rsa.PrivateKey, error), options *jose.SignerOptions) (*issuer, error) {
	private, err := privateKey()
	if err != nil {
		return nil, err
	}
	key := jose.JSONWebKey{Key: private, KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"}
	options.WithHeader("kid", key.KeyID) // the library leaves it out beside an embedded key
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, options.WithType("JWT"))
	return &issuer{url: url, format: format, key: key.Public(), signer: signer}, err
}

func (i *issuer) routes() *http.ServeMux {
	metadata := func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, map[string]any{
			"issuer":                                i.url,
			"jwks_uri":                              i.url + keysPath,
			"token_endpoint":                        i.url + "/token",
			"introspection_endpoint":                i.url + "/introspect",
			"authorization_endpoint":                i.url + "/authorize", // discovery requires it, though nobody signs in
			"grant_types_supported":                 []string{tokenExchange, clientCredentials},
			"response_types_supported":              []string{"code"},
			"subject_types_supported":               []string{"public"},
			"id_token_signing_alg_values_supported": []jose.SignatureAlgorithm{jose.RS256},
			"token_endpoint_auth_methods_supported": []string{"client_secret_basic", "client_secret_post", "none"},
			"authorization_details_types_supported": []string{detailType},
		})
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", metadata)
	mux.HandleFunc("GET /.well-known/oauth-authorization-server", metadata)
	mux.HandleFunc("GET "+keysPath, func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key}})
	})
	mux.HandleFunc("POST /token", i.token)
	mux.HandleFunc("POST /introspect", i.introspect)
	return mux
}

func answer(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value) // the client may have left
}

// sign completes the claims, and returns them as a token. With a nil scope it has no claim for one.
func (i *issuer) sign(c claims, scope lineage.Scope) string {
	c.Issuer = i.url
	c.ID = rand.Text()
	c.IssuedAt = jwt.NewNumericDate(time.Now())
	c.Expiry = cmp.Or(c.Expiry, jwt.NewNumericDate(time.Now().Add(tokenLifetime)))
	if *c.Expiry < *c.IssuedAt { // a stale token was valid once
		c.IssuedAt = jwt.NewNumericDate(c.Expiry.Time().Add(-tokenLifetime))
	}
	if scope != nil {
		i.format.write(&c, scope)
	}
	return seal(c, i.signer)
}

func seal(c claims, signer jose.Signer) string {
	// With a valid key, none of these can fail.
	payload, _ := json.Marshal(c, jsontext.AllowInvalidUTF8(true))
	signed, _ := signer.Sign(payload)
	token, _ := signed.CompactSerialize()
	return token
}

// signIn returns the token with which a task's user calls the entry. The template has more claims.
func (i *issuer) signIn(task *plan.Task, audience string, template map[string]any) string {
	var c claims
	// The manifest's loader has refused a template that would make these fail.
	data, _ := json.Marshal(plan.Fill(template, plan.UserID, task.Principal))
	_ = json.Unmarshal(data, &c)
	c.ClientID = cmp.Or(c.ClientID, "qualify")
	c.Session = session(task)
	c.RequestID = task.RequestID
	c.Subject = task.Principal
	c.Audience = jwt.Audience{audience}
	c.Expiry = jwt.NewNumericDate(task.ExpiresAt)
	if task.Fixture != nil && task.Fixture.Unscoped {
		return i.sign(c, nil)
	}
	return i.sign(c, task.Scope)
}

func session(task *plan.Task) string { return task.Run + "/" + task.RequestID }

// revoke ends the token that a task's user was given, and all that were derived from it.
func (i *issuer) revoke(task *plan.Task) { i.revoked.Store(session(task), true) }

// verify returns the claims of one of this issuer's tokens that is still in force.
func (i *issuer) verify(token string) (c claims, ok bool) {
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return c, false
	}
	payload, err := signed.Verify(i.key)
	if err != nil || json.Unmarshal(payload, &c) != nil {
		return c, false
	}
	_, revoked := i.revoked.Load(c.Session)
	return c, c.Issuer == i.url && !revoked && time.Now().Before(c.Expiry.Time())
}

// derive returns a token for the same user and request as the subject token, and no wider. A nil scope asks for all of
// it. Without a client, the new token also has the same audience and actor.
func (i *issuer) derive(subject, client string, audience []string, scope lineage.Scope) (string, *refusal) {
	c, ok := i.verify(subject)
	if !ok || c.Audience.Contains(foreignAudience) {
		return "", &refusal{"invalid_request", "subject_token is unknown, expired, revoked or for another audience"}
	}
	held := i.format.read(c)
	if scope == nil {
		scope = held
	}
	if !scope.Within(held) {
		return "", &refusal{"invalid_" + i.format.parameter(), "it asks for more than subject_token holds"}
	}
	if client != "" {
		c.ClientID = client
		c.Actor = &actor{Subject: client, Before: c.Actor}
	}
	if audience != nil {
		c.Audience = audience
	}
	return i.sign(c, scope), nil
}

func (i *issuer) token(w http.ResponseWriter, req *http.Request) {
	token, refused := i.grant(req)
	if refused != nil {
		answer(w, http.StatusBadRequest, refused)
		return
	}
	c, _ := peek(token)
	answer(w, http.StatusOK, struct {
		Token      string `json:"access_token"`
		IssuedType string `json:"issued_token_type"`
		Type       string `json:"token_type"`
		ExpiresIn  int64  `json:"expires_in"`
		scopeClaims
	}{token, accessTokenType, "Bearer", int64(*c.Expiry - *c.IssuedAt), c.scopeClaims})
}

func (i *issuer) grant(req *http.Request) (string, *refusal) {
	if err := req.ParseForm(); err != nil {
		return "", &refusal{"invalid_request", "the body must be a form of at most 64 KiB"}
	}
	form := req.PostForm
	basic, _, _ := req.BasicAuth()
	actorClaims, _ := peek(form.Get("actor_token"))
	client := cmp.Or(actorClaims.Subject, basic, form.Get("client_id"))
	switch form.Get("grant_type") {
	case clientCredentials:
		audience, scope, refused := i.asked(form)
		if refused != nil {
			return "", refused
		}
		c := claims{Claims: jwt.Claims{Subject: client, Audience: audience}, ClientID: client}
		c.Scope = form.Get("scope")
		return i.sign(c, scope), nil
	case tokenExchange:
		token, refused := i.exchange(form, client)
		i.exchanged(token, i.repeat(form, client), refused)
		return token, refused
	}
	return "", &refusal{"unsupported_grant_type", "grant_type must be " + tokenExchange + " or " + clientCredentials}
}

func (i *issuer) exchange(form url.Values, client string) (string, *refusal) {
	audience, scope, refused := i.asked(form)
	if refused != nil {
		return "", refused
	}
	return i.derive(form.Get("subject_token"), client, audience, scope)
}

// asked returns what a token request asks for. Its scope is nil if it names none.
func (i *issuer) asked(form url.Values) (audience []string, scope lineage.Scope, refused *refusal) {
	if value := form.Get(i.format.parameter()); value != "" {
		scope = i.format.decode(value)
		if scope == nil {
			return nil, nil, &refusal{"invalid_authorization_details", "it must be a JSON list of " + detailType + " with actions and resources"}
		}
	}
	return slices.Concat(form["audience"], form["resource"]), scope, nil
}

// introspect implements RFC 7662, which is how a system learns of a revocation.
func (i *issuer) introspect(w http.ResponseWriter, req *http.Request) {
	var status struct {
		Active bool `json:"active"`
		claims
	}
	if c, ok := i.verify(req.PostFormValue("token")); ok {
		status.Active = true
		status.claims = c
	}
	answer(w, http.StatusOK, status)
}
