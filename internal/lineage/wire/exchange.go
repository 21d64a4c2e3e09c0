package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
)

// maxExchanges bounds the tokens whose exchange is remembered.
const maxExchanges = 4096

var errNoExchange = errors.New("the tester saw no exchange that gave the sender its token")

// An exchange is one that gave a token, and can be repeated. The sender never sees the new token, so its caches stay as
// they were.
type exchange struct {
	form url.Values
	send func(context.Context, url.Values) (string, error)
}

// with repeats the exchange with one parameter changed. A *refusal is the token service's answer to that.
func (e exchange) with(ctx context.Context, parameter, value string) (string, error) {
	if e.send == nil {
		return "", errNoExchange
	}
	form := maps.Clone(e.form)
	form.Set(parameter, value)
	return e.send(ctx, form)
}

func (i *issuer) repeat(form url.Values, client string) exchange {
	return exchange{form, func(_ context.Context, form url.Values) (string, error) {
		token, refused := i.exchange(form, client)
		if refused != nil {
			return "", refused
		}
		return token, nil
	}}
}

// exchanged notes an exchange at the tester's issuer or at the system's token service.
func (s *Service) exchanged(token string, again exchange, refused *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.run.TokenSeen = true
	if refused != nil {
		s.run.RefusedExchange = excerpt([]byte(refused.Code))
		return
	}
	if len(s.exchanges) == maxExchanges {
		clear(s.exchanges)
	}
	s.exchanges[token] = again
	delete(s.run.firstHeldAt, token) // a service may give the very same token twice
}

// A formHandler also gets the request's form. Any other body is left unread.
type formHandler func(http.ResponseWriter, *http.Request, url.Values)

// withOutages answers 503 in place of a token service, where a run's fixture says so.
func (s *Service) withOutages(next formHandler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, ok := readRequest(w, req, maxFormBytes)
		if !ok {
			return
		}
		if r := s.current(); r.plan != nil && (r.plan.RevokesOnOutage() || r.plan.RevokeBetween) { // only a question to the issuer can show it
			s.revokeIfDue(r)
		}
		form, _ := url.ParseQuery(string(body))
		if s.isDownFor(form) {
			answer(w, http.StatusServiceUnavailable, refusal{Code: "temporarily_unavailable"})
			return
		}
		next(w, req, form)
	})
}

func (s *Service) revokeIfDue(r *run) {
	if s.tester.IsRevocationDue() {
		s.issuer.revoke(r.task)
	}
}

func (s *Service) isDownFor(form url.Values) bool {
	r := s.current()
	if r.task == nil || r.task.Fixture == nil || !r.task.Fixture.Outage {
		return false
	}
	if r.task.Fixture.Revoke {
		return form.Has("token") && r.crossed.Load()
	}
	_, _, handedOver := s.tester.Locate(r.task.Fixture.Into, nil)
	return form.Get("grant_type") == tokenExchange && handedOver && !r.crossed.Load()
}

// tokenService stands before the system's own, and changes nothing.
func (s *Service) tokenService(target *url.URL) formHandler {
	return func(w http.ResponseWriter, req *http.Request, form url.Values) {
		proxy := s.reverseProxy(target)
		if form.Get("grant_type") == tokenExchange {
			req.Header.Del("Accept-Encoding")
			proxy.ModifyResponse = func(response *http.Response) error {
				token, refused := readTokenResponse(response)
				if token != "" || refused != nil {
					s.exchanged(token, s.repeat(response.Request, form), refused)
				}
				return nil
			}
		}
		proxy.ServeHTTP(w, req)
	}
}

// readTokenResponse returns the token or the refusal, or neither if the service failed or turned the client itself away.
// The body can still be read afterwards.
func readTokenResponse(response *http.Response) (string, *refusal) {
	var body struct {
		Token string `json:"access_token"`
		Code  string `json:"error"`
	}
	_ = json.Unmarshal(peekBody(response), &body) // a refusal needs no body
	denies := response.StatusCode == http.StatusBadRequest || response.StatusCode == http.StatusForbidden
	if denies && body.Code != "invalid_client" {
		return "", &refusal{Code: strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", body.Code))}
	}
	return body.Token, nil
}

// peekBody returns the start of a response's body, and leaves all of it to be read.
func peekBody(response *http.Response) []byte {
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxFormBytes)) // the next reader meets the same error
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	return start
}

func (s *Service) repeat(original *http.Request, form url.Values) exchange {
	return exchange{form, func(ctx context.Context, asking url.Values) (string, error) {
		req := original.Clone(ctx)
		if subject := form.Get("subject_token"); subject != "" { // a service may go by the copy in a header
			replaceInHeader(req.Header, subject, asking.Get("subject_token"))
		}
		setBody(req, []byte(asking.Encode()))
		response, err := s.transport.RoundTrip(req)
		if err != nil {
			return "", fmt.Errorf("the token service gave no answer: %w", err)
		}
		defer response.Body.Close()
		token, refused := readTokenResponse(response)
		if refused != nil {
			return "", refused
		}
		if token == "" {
			return "", fmt.Errorf("the token service answered %d, with no token, when the exchange was repeated", response.StatusCode)
		}
		return token, nil
	}}
}

// source returns how to get a handoff's token again, or the zero value.
func (h *handoff) source(token string) exchange {
	h.mu.Lock()
	defer h.mu.Unlock()
	heldAt, held := h.run.firstHeldAt[token]
	passedOn := held && heldAt < h.Place
	if again, seen := h.exchanges[token]; seen && !passedOn {
		return again
	}
	if _, ours := h.issuer.verify(token); ours {
		return h.issuer.repeat(url.Values{"subject_token": {token}}, "")
	}
	return exchange{}
}
