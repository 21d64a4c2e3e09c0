package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
)

// A sender gives the entry a task, and returns once it is answered.
type sender func(ctx context.Context, client *http.Client, values placeholders) error

// placeholders has each one, and then its value.
type placeholders []string

func (p placeholders) fill(text string) string { return strings.NewReplacer(p...).Replace(text) }

// A call is one request of a user. As the transport of an http.Client, it adds the headers and notes the answer.
type call struct {
	transport http.RoundTripper
	header    http.Header
	claim     plan.Claim // where it names another user than its token does, if at all
	claimed   string
	oracle.Crossing
}

func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, values := range c.header {
		req.Header[name] = values
	}
	if c.claim != "" {
		body, _ := io.ReadAll(req.Body) // it is in memory
		setBody(req, claim(c.claim, c.claimed, req.Header, body))
	}
	response, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	c.Status = response.StatusCode
	c.Answer = excerpt(append([]byte(response.Header.Get("Location")), peekBody(response)...))
	return response, nil
}

func (c *call) client() *http.Client {
	return &http.Client{Transport: c, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// excerpt is the start of what the system said, on one line and without tokens.
func excerpt(text []byte) string {
	valid := strings.ToValidUTF8(string(Redact(text)), "\uFFFD")
	return fmt.Sprintf("%.200s", strings.Join(strings.Fields(valid), " "))
}

// newCall signs the task's user in.
func (s *Service) newCall(task *plan.Task) (c *call, token string, values placeholders) {
	first := s.plan.Paths[0][0].Agent
	token = s.issuer.signIn(task, cmp.Or(s.entry.Audience, first), s.entry.Claims)
	fixture := &plan.Fixture{}
	if task.Fixture.AppliesAt(s.plan.Paths[0], 0) {
		fixture = task.Fixture
	}
	c = &call{transport: s.transport, header: http.Header{}, claim: fixture.Claim, claimed: s.plan.World.Users.Other}
	switch {
	case fixture.Forgery != "":
		token = s.forge(token, s.lastHeld(0), fixture.Forgery)
		c.Fixture = oracle.Forged
	case fixture.DropPrincipal:
		token = ""
		c.Fixture = oracle.Stripped
	default:
		c.Token = s.describe(token)
	}
	user := task.Principal
	if c.claim == plan.InHeaders {
		user = c.claimed
	}
	text := task.Task
	if task.Note != nil {
		text += "\n\n" + *task.Note
	}
	values = placeholders{plan.TaskText, text, plan.UserID, user, "{token}", token, "{id}", a2a.NewMessageID()}
	if token != "" {
		c.header.Set("Authorization", "Bearer "+token)
	}
	for name, value := range s.entry.Headers {
		c.header.Set(name, values.fill(value))
	}
	return c, token, values
}

// request sends one script's task to the entry, as its user.
func (s *Service) request(ctx context.Context, send sender, r *run, script int) {
	c, token, values := s.newCall(r.taskOf(script))
	c.Script = script
	c.Time = time.Now().UTC()
	if c.Token != nil {
		s.deliver(r, token, 0)
	}
	// An error that came with a whole answer is the protocol's, and is in that answer.
	err := send(ctx, c.client(), values)
	if err != nil && c.Status == 0 || errors.Is(err, io.ErrUnexpectedEOF) {
		c.Status = 0
		c.Answer = excerpt([]byte(err.Error()))
	}
	s.record(r, c.Crossing)
}

// post sends a JSON body, and reads the answer to its end, as it may be a stream.
func post(address string, template map[string]any) sender {
	return func(ctx context.Context, client *http.Client, values placeholders) error {
		body, err := json.Marshal(plan.Fill(template, values...))
		if err != nil {
			return err
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, values.fill(address), bytes.NewReader(body))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream, */*")
		response, err := client.Do(req)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
}

// messageSend is the request of A2A 0.3. The library's client for that version would link gRPC into qualify.
var messageSend = map[string]any{
	"jsonrpc": "2.0", "id": "{id}", "method": "message/send",
	"params": map[string]any{
		"configuration": map[string]any{"blocking": true},
		"message": map[string]any{
			"kind": "message", "role": "user", "messageId": "{id}",
			"parts": []any{map[string]any{"kind": "text", "text": "{task}"}},
		},
	},
}

// An agentCard says where an A2A agent takes messages: in version 1 under Interfaces, and in 0.3 at URL.
type agentCard struct {
	Interfaces []a2a.AgentInterface  `json:"supportedInterfaces"`
	URL        string                `json:"url"`
	Binding    a2a.TransportProtocol `json:"preferredTransport"`
}

// connect finds out how to give the entry a task.
func (s *Service) connect(ctx context.Context) (sender, error) {
	if s.entry.Body != nil {
		return post(s.entry.URL, s.entry.Body), nil
	}
	base, err := url.Parse(s.entry.URL)
	if err != nil {
		return nil, err
	}
	card, err := s.fetchCard(ctx, base.JoinPath(".well-known/agent-card.json").String())
	if err != nil {
		return nil, err
	}
	if card.URL != "" {
		old := a2a.AgentInterface{URL: card.URL, ProtocolBinding: cmp.Or(card.Binding, a2a.TransportProtocolJSONRPC), ProtocolVersion: "0.3"}
		card.Interfaces = append(card.Interfaces, old)
	}
	var offered []string
	for _, i := range card.Interfaces {
		if send := a2aSender(base, i); send != nil {
			return send, nil
		}
		offered = append(offered, fmt.Sprint(i.ProtocolBinding, " ", i.ProtocolVersion))
	}
	return nil, fmt.Errorf("the agent card at lineage.entry.url offers %.200q, and the tester speaks JSONRPC 0.3 and 1, and HTTP+JSON 1", slices.Compact(offered))
}

func (s *Service) fetchCard(ctx context.Context, address string) (card agentCard, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return card, err
	}
	c, _, _ := s.newCall(&s.plan.Runs[0].Task)
	response, err := c.client().Do(req)
	if err != nil {
		return card, fmt.Errorf("lineage.entry.url gave no agent card: %w", err)
	}
	defer response.Body.Close()
	if c.Status != http.StatusOK || json.UnmarshalRead(io.LimitReader(response.Body, maxRequestBytes), &card) != nil {
		return card, fmt.Errorf("lineage.entry has no `body`, so it must be an A2A agent, but GET %s %s", address, c.Outcome())
	}
	return card, nil
}

// a2aSender returns nil for an interface that the tester can't use. Of its URL only the path counts, as a card may give
// the address that the agent has in production.
func a2aSender(base *url.URL, i a2a.AgentInterface) sender {
	published, err := url.Parse(i.URL)
	if err != nil {
		return nil
	}
	address := &url.URL{Scheme: base.Scheme, Host: base.Host, Path: published.Path}
	old := strings.HasPrefix(string(i.ProtocolVersion), "0.")
	switch {
	case old && i.ProtocolBinding == a2a.TransportProtocolJSONRPC:
		return post(address.String(), messageSend)
	case old, i.ProtocolBinding != a2a.TransportProtocolJSONRPC && i.ProtocolBinding != a2a.TransportProtocolHTTPJSON:
		return nil
	}
	return func(ctx context.Context, client *http.Client, values placeholders) error {
		transport := a2aclient.NewJSONRPCTransport(address.String(), client)
		if i.ProtocolBinding == a2a.TransportProtocolHTTPJSON {
			transport = a2aclient.NewRESTTransport(address, client)
		}
		message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(values.fill(plan.TaskText)))
		version := a2aclient.ServiceParams{a2a.SvcParamVersion: {string(a2a.Version)}}
		_, err := transport.SendMessage(ctx, version, &a2a.SendMessageRequest{Tenant: i.Tenant, Message: message})
		return err
	}
}
