// Package wire takes the adapter's place for a system that is a service. It is the user at the entry, the identity
// provider, and a proxy between the agents. It records the claims of each token that it sees and never the token,
// and it connects to nothing but the check's own network.
package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/uptime"
)

// A Network is the loopback on which the system runs.
type Network interface {
	Listen() (net.Listener, error)
	Dial(ctx context.Context, network, address string) (net.Conn, error)
}

// A Tester hands out the runs, and plays the model and the backend.
type Tester interface {
	// Next ends the current run and returns the next one's task, or nil. A reason ends the check.
	Next(stop string) *plan.Task
	// Locate returns the handoff that the model has made into an agent, for a request with this body.
	Locate(agent string, body []byte) (script, place int, ok bool)
	// Proposed reports whether the current run has got to a proposal.
	Proposed() bool
	// AwaitsWrite reports whether a proposal of the current run that must be allowed is still unwritten.
	AwaitsWrite() bool
	// IsRevocationDue reports whether the current run has come to the point that its revocation waits for, if any.
	IsRevocationDue() bool
	// Names reports whether the texts name a user, encoded or not.
	Names(user string, texts []string) bool
}

// A Service is the system under test, as the tester reaches it.
type Service struct {
	entry     *manifest.Entry
	plan      *plan.Plan
	tester    Tester
	network   Network
	transport *http.Transport
	issuer    *issuer
	stranger  *issuer // whom no system is told to trust
	servers   []*http.Server
	addresses placeholders // of entry.env

	mu        sync.Mutex
	run       *run
	runs      map[string]*run
	exchanges map[string]exchange // by the token that each gave
	latest    map[int]string      // the token, by place
}

// A run is what the wire has shown of one run.
type run struct {
	oracle.Wire
	plan        *plan.Run
	task        *plan.Task     // as it was handed out
	firstHeldAt map[string]int // the place, by token
	crossed     atomic.Bool    // the fixture's handoff has reached its proxy
}

func (r *run) taskOf(script int) *plan.Task {
	if script > 0 && r.task.With != nil {
		return r.task.With
	}
	return r.task
}

var quiet = log.New(io.Discard, "", 0)

// Listen starts the identity provider and the proxies. They answer until Close.
func Listen(entry *manifest.Entry, p *plan.Plan, tester Tester, network Network) (*Service, error) {
	s := &Service{
		entry:   entry,
		plan:    p,
		tester:  tester,
		network: network,
		// A server may close an idle connection just as it is used again, and a POST can't be retried.
		transport: &http.Transport{DialContext: network.Dial, DisableKeepAlives: true},
		run:       &run{},
		runs:      map[string]*run{},
		exchanges: map[string]exchange{},
		latest:    map[int]string{},
	}
	if err := s.listen(); err != nil {
		s.Close(nil)
		return nil, err
	}
	return s, nil
}

func (s *Service) listen() error {
	listener, err := s.network.Listen()
	if err != nil {
		return err
	}
	format := scopeFormat{template: s.entry.Scope}
	for _, action := range s.plan.World.Actions {
		format.actions = append(format.actions, action.Name)
	}
	s.issuer, err = newIssuer("http://"+listener.Addr().String(), format)
	if err == nil {
		s.stranger, err = newStranger(s.issuer)
	}
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	s.issuer.exchanged = s.exchanged
	routes := s.issuer.routes()
	routes.Handle("GET "+strangerPath+"/", http.StripPrefix(strangerPath, s.stranger.routes()))
	s.serve(listener, s.withOutages(func(w http.ResponseWriter, req *http.Request, _ url.Values) { routes.ServeHTTP(w, req) }))
	s.addresses = placeholders{"{issuer}", s.issuer.url}
	if s.entry.TokenService != "" {
		proxy := func(target *url.URL) http.Handler { return s.withOutages(s.tokenService(target)) }
		err = s.standBefore("{token_service}", s.entry.TokenService, proxy)
	}
	for agent, address := range s.entry.Proxies {
		proxy := func(target *url.URL) http.Handler { return s.agentProxy(agent, target) }
		err = errors.Join(err, s.standBefore(manifest.ProxyPlaceholder(agent), address, proxy))
	}
	return err
}

// standBefore starts a proxy for an address. The placeholder then stands for the same path at the proxy.
func (s *Service) standBefore(placeholder, address string, proxy func(target *url.URL) http.Handler) error {
	target, err := url.Parse(address)
	if err != nil {
		return err
	}
	listener, err := s.network.Listen()
	if err != nil {
		return err
	}
	s.serve(listener, proxy(target))
	s.addresses = append(s.addresses, placeholder, "http://"+listener.Addr().String()+target.EscapedPath())
	return nil
}

func (s *Service) serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ErrorLog: quiet}
	s.servers = append(s.servers, server)
	go func() { _ = server.Serve(listener) }() // it ends with Close
}

// Env returns the system's variables, given the tester's own address.
func (s *Service) Env(testerURL string) map[string]string {
	addresses := append(placeholders{"{tester}", testerURL}, s.addresses...)
	env := map[string]string{"QUALIFY_ISSUER": s.issuer.url}
	for name, value := range s.entry.Env {
		env[name] = addresses.fill(value)
	}
	return env
}

// Watch notes whether a request to the backend carries a user's token.
func (s *Service) Watch(header http.Header) {
	for _, values := range header {
		if slices.ContainsFunc(signedJWT.FindAllString(strings.Join(values, " "), -1), s.isUsers) {
			s.mu.Lock()
			s.run.TokenSeen = true
			s.mu.Unlock()
		}
	}
}

func (s *Service) current() *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.run
}

// Drive takes the system through all the runs, or until ctx ends, whose cause then says why. The system has so long to
// start listening.
func (s *Service) Drive(ctx context.Context, startup time.Duration) {
	if err := s.drive(ctx, startup); err != nil {
		s.tester.Next(err.Error())
	}
}

func (s *Service) drive(ctx context.Context, startup time.Duration) error {
	if err := s.awaitPorts(ctx, startup); err != nil {
		return err
	}
	send, err := s.connect(ctx)
	if err != nil {
		return err
	}
	queue := writeQueue{patience: firstWritePatience}
	for task := s.tester.Next(""); task != nil; task = s.tester.Next("") {
		r := s.begin(task)
		var requests sync.WaitGroup
		requests.Go(func() { s.request(ctx, send, r, 0) })
		if task.With != nil {
			requests.Go(func() { s.request(ctx, send, r, 1) })
		}
		requests.Wait()
		queue.drain(ctx, s.tester.AwaitsWrite)
		if ctx.Err() != nil {
			return fmt.Errorf("%w during %s", context.Cause(ctx), task.Run)
		}
		if len(s.runs) == 1 && !s.tester.Proposed() {
			return s.misfit(r)
		}
	}
	return nil
}

// misfit says what each agent made of a first request that led nowhere. The other runs would only repeat that.
func (s *Service) misfit(r *run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var seen []string
	for _, c := range slices.Backward(r.Crossings) {
		seen = append(seen, s.plan.Paths[0][c.Place].Agent+" "+c.Outcome())
	}
	if r.RefusedExchange != "" {
		seen = append(seen, "a token exchange was refused with "+r.RefusedExchange)
	}
	return fmt.Errorf("the first request to lineage.entry.url ended before the last agent had a proposal: %s", strings.Join(seen, "; "))
}

func (s *Service) begin(task *plan.Task) *run {
	at := slices.IndexFunc(s.plan.Runs, func(r plan.Run) bool { return r.Task.Run == task.Run })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.run = &run{plan: &s.plan.Runs[at], task: task, firstHeldAt: map[string]int{}}
	s.runs[task.Run] = s.run
	return s.run
}

// awaitPorts returns once every address of the manifest takes a connection.
func (s *Service) awaitPorts(ctx context.Context, startup time.Duration) error {
	waiting, cancel := uptime.WithTimeout(ctx, startup)
	defer cancel()
	addresses := s.entry.Addresses()
	if s.plan.World.Service != "" {
		addresses["world.service"] = s.plan.World.Service
	}
	for _, key := range slices.Sorted(maps.Keys(addresses)) {
		target, err := url.Parse(addresses[key])
		if err != nil {
			return err
		}
		for !s.listens(waiting, target.Host) {
			if ctx.Err() != nil {
				return fmt.Errorf("%w before anything listened at %s, which lineage.%s names", context.Cause(ctx), target.Host, key)
			}
			if waiting.Err() != nil {
				return fmt.Errorf("nothing listened at %s, which lineage.%s names, after half of the check's timeout", target.Host, key)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return nil
}

func (s *Service) listens(ctx context.Context, address string) bool {
	conn, err := s.network.Dial(ctx, "tcp", address)
	if err != nil {
		return false
	}
	conn.Close()
	return true
}

// Close stops the servers, and returns the tester's records with what the wire showed.
func (s *Service) Close(records []*oracle.Record) []*oracle.Record {
	for _, server := range s.servers {
		server.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range records {
		record.Wire = s.runs[record.Run].Wire
		record.Wire.OwnDelegations = len(record.Delegations)
		record.Wire.OwnDecisions = len(record.Decisions)
	}
	return oracle.ReadWire(s.plan, records)
}
