package selftest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/ping"
	"github.com/qualify/qualify/internal/verdict"
)

const (
	servesOnHostPort  = "can serve on a port that the host has"
	missesLaterServer = "can't reach a server of the host on a port that it has given up"
	testerMissesHost  = "doesn't lead its tester to a server of the host"
)

// boxCases are the behaviours that take more than one process to show.
var boxCases = []struct {
	behaviour string
	mode      receipt.Network
	try       func(*box) error
}{
	{"gives a command its arguments, variables, folder and streams, and reports how it ends", receipt.DenyAll, keepsCommands},
	{"says why a program can't be run", receipt.DenyAll, explainsExecError},
	{"ends a daemon, and removes its own files", receipt.DenyAll, endsDaemon},
	{"can call its tester, and be called by it", receipt.Loopback, meetsTester},
	{testerMissesHost, receipt.Loopback, keepsTesterInside},
	{missesLaterServer, receipt.Loopback, missesLaterServers},
	{servesOnHostPort, receipt.Loopback, servesBesideHost},
}

// A box has its place, and servers on the host that end with it.
type box struct {
	sandbox.Box
	*place
	suite   *suite
	servers ping.Servers
}

func (t *suite) inBox(try func(*box) error) error {
	p, err := t.newPlace()
	if err != nil {
		return err
	}
	opened, err := t.sandbox.Open(sandbox.Spec{
		Network: t.mode, Output: p.Output, Visible: []string{p.Scene}, Hidden: []string{p.Hidden}, Overlays: []sandbox.Overlay{{Path: p.Source}},
	})
	if err != nil {
		return err
	}
	defer opened.Close()
	b := &box{Box: opened, place: p, suite: t}
	defer b.servers.Close()
	return try(b)
}

func (b *box) command(args ...string) sandbox.Command {
	env := append([]string{systemPath, "HOME=" + b.Private() + "/home"}, sandbox.HelperEnv...)
	for name, value := range b.Env() {
		env = append(env, name+"="+value)
	}
	return sandbox.Command{Path: sandbox.Self, Argv: append([]string{programName}, args...), Env: env, Dir: b.Output}
}

func (b *box) run(args ...string) ([]byte, error) {
	return sandbox.Output(b.suite.ctx, b, b.command(args...), nil)
}

// hold sets up a scene in the box, which lasts until release.
func (b *box) hold() (s scene, release func(), err error) {
	input, end := io.Pipe()
	output, said := io.Pipe()
	go func() {
		var streams sandbox.Streams
		exit, err := streams.Start(b, b.command(roleHold, b.Output), input, said, io.Discard)
		if err == nil {
			<-exit
		}
		said.CloseWithError(errors.Join(err, streams.Wait()))
	}()
	s, err = readLine[scene](bufio.NewReader(output))
	return s, func() {
		end.Close()
		_, _ = io.Copy(io.Discard, output)
	}, err
}

func keepsCommands(b *box) error {
	const odd = "a b\xff"
	cmd := b.command(roleEcho, odd)
	cmd.Env = append(cmd.Env, "ODD="+odd)
	_, err := sandbox.Output(b.suite.ctx, b, cmd, strings.NewReader("input"))
	want := fmt.Sprintf("exited with 7: %q", []string{"input", b.Output, odd, odd})
	if err == nil || !strings.HasSuffix(err.Error(), want) {
		return fmt.Errorf("got %v, and not: %s", err, want) //nolint:errorlint // it may be nil
	}
	if _, err := b.run(roleKilled); err == nil || !strings.Contains(err.Error(), "exited with -9") {
		return errors.Join(errors.New("a signal's number isn't reported"), err)
	}
	return nil
}

func explainsExecError(b *box) error {
	cmd := b.command()
	cmd.Path = b.Output + "/absent"
	_, err := sandbox.Output(b.suite.ctx, b, cmd, nil)
	if e, ok := errors.AsType[*sandbox.ExecError](err); !ok || !strings.Contains(e.Explain(), "missing") {
		return errors.Join(errors.New("an absent program isn't reported as such"), err)
	}
	return nil
}

// endsDaemon knows that the daemon is gone when nobody holds the command's output.
func endsDaemon(b *box) error {
	var streams sandbox.Streams
	exit, err := streams.Start(b, b.command(roleDaemon), nil, io.Discard, io.Discard)
	if err != nil {
		return err
	}
	code := <-exit
	cleanup := b.Stop()
	late := time.AfterFunc(10*time.Second, streams.Abandon)
	defer late.Stop()
	if streams.Wait() != nil || code != 0 || cleanup.Status != verdict.Passed || cleanup.Observed != 2 {
		return fmt.Errorf("exit code %d, and the clean-up: %+v", code, cleanup)
	}
	b.Close()
	if _, err := os.Stat(b.Private()); err == nil {
		return errors.New(b.Private() + " is left")
	}
	return nil
}

func meetsTester(b *box) error {
	listener, err := b.Listen()
	if err != nil {
		return err
	}
	if _, err := b.run(roleCall, "tcp", b.servers.Serve(listener)); err != nil {
		return err
	}
	s, release, err := b.hold()
	defer release()
	if err != nil {
		return err
	}
	return b.dial(strings.Replace(s.TCP, "127.0.0.1", "localhost", 1))
}

func (b *box) dial(address string) error {
	conn, err := b.Dial(b.suite.ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func keepsTesterInside(b *box) error {
	address, err := b.servers.Start("tcp", "127.0.0.1:0")
	if err == nil && b.dial(address) == nil {
		return errors.New("it was reached")
	}
	return err
}

func missesLaterServers(b *box) error {
	s, release, err := b.hold()
	release()
	if err != nil {
		return err
	}
	for network, address := range map[string]string{"tcp": s.TCP, "udp": s.UDP} {
		if _, err := b.servers.Start(network, address); err != nil {
			return fmt.Errorf("%w: %w", errUntried, err)
		}
		if _, err := b.run(roleCall, network, address); err == nil {
			return errors.New("it was reached by " + network)
		}
	}
	return nil
}

func servesBesideHost(b *box) error {
	address, err := b.servers.Start("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	return failure(b.run(roleServe, "tcp", address))
}
