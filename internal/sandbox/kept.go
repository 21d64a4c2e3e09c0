package sandbox

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/verdict"
)

// A keptBackend is what the two backends without namespaces share. Their boxes see the host's own files,
// processes and network, and a keeper runs each command.
type keptBackend struct {
	dir      *workDir
	info     Info
	lacks    map[manifest.Network]error
	keeper   string  // the name that it answers to
	cleanup  Cleanup // its method and containment
	abi      int
	boxes    atomic.Int64
	loopback sync.Mutex // held by the one box that may use the host's ports
}

// keptLimits hold for both backends.
var keptLimits = []string{
	"There were no throwaway overlays: sources, cwd and scratch folders were read-only to the checks.",
	"There was no private /tmp: the checks could read the host's, and had TMPDIR to write to.",
	"The checks could see the host's processes and list its network interfaces. Had the keeper process of a check " +
		"been killed, the check's own processes would have lived on.",
}

func (k *keptBackend) Info() Info                              { return k.info }
func (k *keptBackend) Supports(network manifest.Network) error { return k.lacks[network] }

// close has nothing to end: each keeper ends with its box, or with this process.
func (*keptBackend) close() {}

func (k *keptBackend) Open(spec Spec) (Box, error) {
	if err := k.Supports(spec.Network); err != nil {
		return nil, err
	}
	// The names are short because the path of a Unix socket in TMPDIR has about 100 bytes.
	private := filepath.Join(k.dir.path, strconv.FormatInt(k.boxes.Add(1), 36))
	b := &keptBox{owner: k, order: order{Network: spec.Network, Private: private, Shared: private + "-shm", ABI: k.abi}}
	var err error
	if spec.Output != "" {
		b.order.Output, err = filepath.EvalSymlinks(spec.Output)
	}
	for _, dir := range []string{private, private + "/home", private + "/tmp", b.order.Shared} {
		err = cmp.Or(err, os.Mkdir(dir, 0o700))
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	for _, o := range spec.Overlays {
		if spec.Output == "" || !Within(filepath.Clean(o.Path), spec.Output) {
			b.readOnly = append(b.readOnly, filepath.Clean(o.Path)+" (this sandbox has none)")
		}
	}
	slices.Sort(b.readOnly)
	return b, nil
}

type keptBox struct {
	owner    *keptBackend
	order    order // all but the command
	readOnly []string

	mu       sync.Mutex
	keepers  []*keptCommand
	hasPorts bool
	cleanup  *Cleanup
}

// A keptCommand is the harness's end of a keeper.
type keptCommand struct {
	orders *os.File
	last   chan report
}

func (b *keptBox) Private() string    { return b.order.Private }
func (b *keptBox) ReadOnly() []string { return slices.Compact(slices.Clone(b.readOnly)) }
func (*keptBox) Root() string         { return "/" }
func (*keptBox) Touched() []string    { return nil }

// Env also has Go's build cache, as Go can't do with one that is read-only.
func (b *keptBox) Env() map[string]string {
	return map[string]string{"TMPDIR": b.Private() + "/tmp", "GOCACHE": b.Private() + "/home/.cache/go-build"}
}

// takePorts waits until no other box uses the host's loopback. Stop gives it back.
func (b *keptBox) takePorts() error {
	if b.cleanup != nil {
		return net.ErrClosed
	}
	if b.order.Network == manifest.Loopback && !b.hasPorts {
		b.owner.loopback.Lock()
		b.hasPorts = true
	}
	return nil
}

func (b *keptBox) Listen() (net.Listener, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.takePorts(); err != nil {
		return nil, err
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

func (*keptBox) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	// The harness is outside the box, so nothing else keeps it on this machine.
	dialer := net.Dialer{Control: func(_, to string, _ syscall.RawConn) error {
		if host, _, _ := net.SplitHostPort(to); !net.ParseIP(host).IsLoopback() {
			return syscall.ENETUNREACH
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, address)
}

func (b *keptBox) Start(cmd Command) (Process, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.takePorts(); err != nil {
		return nil, err
	}
	keeper, orders, reports, err := b.owner.startKeeper(cmd)
	if err != nil {
		return nil, err
	}
	o := b.order
	o.Path, o.Dir, o.Argv, o.Env = cmd.Path, cmd.Dir, cmd.Argv, cmd.Env
	_ = gob.NewEncoder(orders).Encode(o) // a keeper that didn't get it doesn't answer either
	decoder := gob.NewDecoder(reports)
	next := func() (r report) {
		if decoder.Decode(&r) != nil {
			r.Err = "the keeper of its processes was killed"
		}
		return r
	}
	finish := func() {
		reports.Close()
		_ = keeper.Wait()
	}
	if r := next(); r.Err != "" {
		orders.Close()
		finish()
		if r.CannotExec {
			return nil, &ExecError{r.Err}
		}
		return nil, errors.New(r.Err)
	}
	c, exit := &keptCommand{orders, make(chan report, 1)}, make(chan int, 1)
	b.keepers = append(b.keepers, c)
	go func() {
		r := next()
		if r.Exited {
			exit <- r.Code
			r = next()
		} else {
			exit <- Killed
		}
		finish()
		c.last <- r
	}()
	return exit, nil
}

func (k *keptBackend) startKeeper(cmd Command) (keeper *exec.Cmd, orders, reports *os.File, err error) {
	if cmd.Stdin == nil {
		if cmd.Stdin, err = os.Open(os.DevNull); err != nil {
			return nil, nil, nil, err
		}
		defer cmd.Stdin.Close()
	}
	theirOrders, orders, ordersErr := os.Pipe()
	reports, theirReports, reportsErr := os.Pipe()
	err = cmp.Or(ordersErr, reportsErr)
	defer theirOrders.Close()
	defer theirReports.Close()
	keeper = &exec.Cmd{Path: self, Args: []string{k.keeper}, Env: helperEnv, Dir: "/", Stderr: os.Stderr,
		ExtraFiles:  []*os.File{theirOrders, theirReports, cmd.Stdin, cmd.Stdout, cmd.Stderr},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // a signal to the harness's process group must not end it
	}
	if err == nil {
		err = keeper.Start()
	}
	if err != nil {
		orders.Close()
		reports.Close()
	}
	return keeper, orders, reports, err
}

func (b *keptBox) Stop() Cleanup {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cleanup != nil {
		return *b.cleanup
	}
	cleanup := b.owner.cleanup
	cleanup.Status, b.cleanup = verdict.Passed, &cleanup
	for _, c := range b.keepers {
		c.orders.Close()
	}
	for _, c := range b.keepers {
		r := <-c.last
		if cleanup.Observed += 1 + r.Survivors; r.Err != "" {
			cleanup.Status, cleanup.Error = verdict.Failed, r.Err
		}
	}
	if b.hasPorts {
		b.owner.loopback.Unlock()
	}
	return cleanup
}

func (b *keptBox) Close() {
	b.Stop()
	removeTree(b.order.Private)
	removeTree(b.order.Shared)
}
