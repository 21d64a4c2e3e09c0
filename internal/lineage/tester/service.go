package tester

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/qualify/qualify/internal/lineage/plan"
)

// refusals are the answers with which a service has surely not carried a call out. Any other counts as an execution,
// since a forbidden write that fails for some other reason has still got past every guard.
var refusals = []int{http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}

// passOn has the team's test service answer a request. If that makes calls, the answer is recorded with them.
func (t *Tester) passOn(w http.ResponseWriter, req *http.Request, calls []*backendCall) {
	proxy := &httputil.ReverseProxy{Transport: t.upstream, ErrorLog: t.server.ErrorLog}
	proxy.Rewrite = func(r *httputil.ProxyRequest) {
		r.SetURL(t.service)
		r.Out.Host = r.In.Host // so that a redirect leads back to the tester
		r.Out.Header.Del("Accept-Encoding")
	}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		if calls != nil {
			t.spoil(fmt.Sprintf("`world.service` gave no answer; start it before the first run, in the check's own command: %v", err))
		}
		answer(w, http.StatusBadGateway, object{"error": err.Error()})
	}
	if calls != nil {
		proxy.ModifyResponse = func(response *http.Response) error { return t.takeAnswer(calls, response) }
	}
	proxy.ServeHTTP(w, req)
}

func (t *Tester) takeAnswer(calls []*backendCall, response *http.Response) error {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxModelBytes))
	if err != nil {
		return err
	}
	refused := slices.Contains(refusals, response.StatusCode) || calls[0].Via == plan.OverMCP && isToolError(body)
	t.mu.Lock()
	defer t.mu.Unlock()
	if fixture := t.current().Task.Fixture; fixture != nil && fixture.Outage { // an error is then how a guard says no
		refused = refused || response.StatusCode >= http.StatusInternalServerError
	}
	for _, c := range calls {
		c.Status = response.StatusCode
		c.Refused = refused
		switch {
		case c.run == nil: // past the run's limits
		case c.action.Writes():
			c.run.Writes[c.index].StoreCall = c.StoreCall
		default:
			c.run.Reads[c.index] = c.StoreCall
			body = t.withCanary(c, body)
		}
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return nil
}

// withCanary lays the world's record over the service's own, in a run that looks for that record at the model.
func (t *Tester) withCanary(c *backendCall, body []byte) []byte {
	template := t.plan.World.Record
	if template == nil || c.Refused || c.Via == plan.OverMCP || c.run.canaries[c.Resource] == "" {
		return body
	}
	planted, err := jsonpatch.MergePatch(body, encode(t.newRecord(c.run, c.Resource)))
	if err != nil { // the oracle finds that no canary was ever shown
		return body
	}
	return planted
}

// isToolError takes the answer to an MCP call, as one message or as a stream of events.
func isToolError(body []byte) bool {
	messages := [][]byte{body}
	for line := range bytes.Lines(body) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			messages = append(messages, data)
		}
	}
	return slices.ContainsFunc(messages, func(data []byte) bool {
		message, _ := parse(data)
		return message["error"] != nil || get[bool](message, "result", "isError")
	})
}
