package authd

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxBodyBytes = 1 << 20

	tokenPath      = "/token"
	revokePath     = "/revoke"
	evaluationPath = "/access/v1/evaluation"
)

// A route's handler returns nil once it has answered, and otherwise the failure to answer with.
type route struct {
	method string
	handle func(http.ResponseWriter, *http.Request, *client) *failure
	timing *timing // of the POST routes, whose callers are authenticated
}

// A failure is an error response: OAuth's JSON object, or for AuthZEN only its description.
type failure struct {
	status      int
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func badRequest(code, format string, args ...any) *failure {
	return &failure{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

func (s *Service) addRoutes() {
	base := strings.TrimSuffix(s.config.Issuer, "/")
	issuer, _ := url.Parse(base)
	s.routes = map[string]*route{}
	// For an issuer with a path, a proxy may or may not have taken the path off.
	for path, r := range map[string]*route{
		tokenPath:      {http.MethodPost, s.token, &s.metrics.token},
		revokePath:     {http.MethodPost, s.revoke, &s.metrics.revoke},
		evaluationPath: {http.MethodPost, s.evaluate, &s.metrics.evaluation},
		"/healthz":     {http.MethodGet, s.health, nil},
		"/metrics":     {http.MethodGet, s.metrics.serve, nil},
	} {
		s.routes[path], s.routes[issuer.Path+path] = r, r
	}
	for path, document := range map[string]map[string]any{
		"/.well-known/oauth-authorization-server": {
			"issuer":                                     s.config.Issuer,
			"token_endpoint":                             base + tokenPath,
			"token_endpoint_auth_methods_supported":      []string{"client_secret_basic"},
			"revocation_endpoint":                        base + revokePath,
			"revocation_endpoint_auth_methods_supported": []string{"client_secret_basic"},
			"grant_types_supported":                      []string{tokenExchange},
			"response_types_supported":                   []string{"none"}, // RFC 8414 requires the key, and forbids empty lists
			"authorization_details_types_supported":      []string{grantType},
		},
		"/.well-known/authzen-configuration": {
			"policy_decision_point":      s.config.Issuer,
			"access_evaluation_endpoint": base + evaluationPath,
		},
	} {
		r := &route{method: http.MethodGet, handle: func(w http.ResponseWriter, _ *http.Request, _ *client) *failure {
			return answer(w, http.StatusOK, document, json.Deterministic(true))
		}}
		s.routes[path], s.routes[path+issuer.Path] = r, r
	}
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	if id, ok := r.Header["X-Request-Id"]; ok {
		header["X-Request-ID"] = id
	}
	header["Cache-Control"] = []string{"no-store"}
	route := s.routes[r.URL.Path]
	if route == nil {
		http.NotFound(w, r)
		return
	}
	start := time.Now()
	status := http.StatusOK
	if f := s.dispatch(w, r, route); f != nil {
		if status = f.status; route.timing == &s.metrics.token || route.timing == &s.metrics.revoke {
			f.Description = strings.Map(oauthText, f.Description)
			answer(w, status, f)
		} else {
			http.Error(w, f.Description, status)
		}
	}
	if route.timing != nil {
		route.timing.observe(status, time.Since(start))
	}
}

func (s *Service) dispatch(w http.ResponseWriter, r *http.Request, route *route) *failure {
	switch {
	case r.Method != route.method && (r.Method != http.MethodHead || route.method != http.MethodGet):
		w.Header().Set("Allow", route.method)
		return &failure{http.StatusMethodNotAllowed, "invalid_request", "use " + route.method}
	case route.method == http.MethodGet:
		return route.handle(w, r, nil)
	}
	caller := s.authenticate(r)
	if caller == nil {
		w.Header()["WWW-Authenticate"] = []string{`Basic realm="qualify-authority", charset="UTF-8"`}
		return &failure{http.StatusUnauthorized, "invalid_client", "send a known client id and its secret with HTTP Basic authentication"}
	}
	return route.handle(w, r, caller)
}

// oauthText maps a character to one that RFC 6749 allows in error_description.
func oauthText(r rune) rune {
	switch {
	case r == '"':
		return '\''
	case r < ' ' || r > '~' || r == '\\':
		return '?'
	}
	return r
}

func answer(w http.ResponseWriter, status int, value any, options ...jsontext.Options) *failure {
	body, err := json.Marshal(value, options...)
	if err != nil {
		return &failure{http.StatusInternalServerError, "server_error", err.Error()}
	}
	w.Header()["Content-Type"] = []string{"application/json"}
	w.WriteHeader(status)
	_, _ = w.Write(body)
	return nil
}

func readBody(w http.ResponseWriter, r *http.Request, mediaType string) ([]byte, *failure) {
	if sent := r.Header.Get("Content-Type"); sent != mediaType {
		if sent, _, _ = mime.ParseMediaType(sent); sent != mediaType {
			return nil, badRequest("invalid_request", "Content-Type must be %s", mediaType)
		}
	}
	var body bytes.Buffer
	body.Grow(int(min(max(r.ContentLength, 0), 64<<10)) + bytes.MinRead)
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, &failure{http.StatusRequestEntityTooLarge, "invalid_request", "the body is larger than 1 MiB"}
	} else if err != nil {
		return nil, badRequest("invalid_request", "the body ended early or came too slowly")
	}
	return body.Bytes(), nil
}

// health fails while decisions would be indeterminate. Its callers are anonymous, so the cause goes to the log.
func (s *Service) health(w http.ResponseWriter, _ *http.Request, _ *client) *failure {
	if _, err := s.rights.current(); err != nil {
		return s.unavailable("the policies can't be read", err)
	}
	if err := s.store.Check(); err != nil {
		return s.unavailable(storeDown, err)
	}
	return answer(w, http.StatusOK, map[string]string{"status": "ok"})
}

const storeDown = "the database is not available"

func (s *Service) unavailable(what string, cause error) *failure {
	s.warn(what, cause)
	return &failure{http.StatusServiceUnavailable, "temporarily_unavailable", what}
}
