// Package onhost is what the backends landlock and seatbelt share. They have no namespaces, so their boxes
// use the host's own files, processes and network, and a helper process for each box confines its commands.
package onhost

import (
	"cmp"
	"encoding/gob"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/helper"
)

// Limits hold for both backends.
var Limits = []receipt.Limit{
	receipt.LimitReadOnlySources.With(), receipt.LimitSharedTmp.With(), receipt.LimitHostVisible.With(),
	receipt.LimitNamesVisible.With(),
}

// A Config is what a helper's driver knows of its box.
type Config struct {
	Network receipt.Network
	Private string
	Lasting []string // the folders where writes last
	View    *sandbox.View
	Trace   bool

	LandlockABI int
	SandboxExec string // the program's path
	UserTemp    string // macOS's temporary folder for this user
}

func init() { gob.Register(Config{}) }

// Writable lists the folders where commands may write.
func (c *Config) Writable() []string { return append([]string{c.Private}, c.Lasting...) }

// Home is the box's own home folder.
func (c *Config) Home() string { return c.Private + "/home" }

// SharedMemory is the folder that stands in for /dev/shm.
func (c *Config) SharedMemory() string { return c.Private + "-shm" }

// Open and Close make a Config half of a helper.Driver: they make and remove the box's folders.
func (c *Config) Open(config any) (opened helper.Opened, err error) {
	*c = config.(Config)
	for _, dir := range []string{c.Private, c.Home(), c.Private + "/tmp", c.SharedMemory()} {
		err = cmp.Or(err, os.Mkdir(dir, 0o700))
	}
	return opened, err
}

// Close removes the box's folders.
func (c *Config) Close() {
	sandbox.RemoveTree(c.Private)
	sandbox.RemoveTree(c.SharedMemory())
}

// A Backend is a sandbox.Backend, made from a description.
type Backend struct {
	WorkDir     string
	HelperName  string
	Description sandbox.Info
	Unsupported map[receipt.Network]error
	Cleanup     receipt.Cleanup // its method and containment
	Needed      []string        // what every box must read, besides the system folders
	Config      Config          // what all boxes have in common

	boxes    atomic.Int64
	loopback sync.Mutex // held by the one box that may use the host's ports
}

// Info describes the backend.
func (b *Backend) Info() sandbox.Info {
	info := b.Description
	info.SharesNetwork = true
	info.Files = filepath.Join(b.WorkDir, sandbox.FilesFolder)
	return info
}

// Supports says why boxes can't have this network.
func (b *Backend) Supports(network receipt.Network) error { return b.Unsupported[network] }

// Close has nothing to end: each helper ends with its box, or with this process.
func (*Backend) Close() {}

// Open waits, for a loopback box, until no other box uses the host's ports.
func (b *Backend) Open(spec sandbox.Spec) (sandbox.Box, error) {
	if err := b.Supports(spec.Network); err != nil {
		return nil, err
	}
	config := b.Config
	config.Network = spec.Network
	// The name is short because the path of a Unix socket in TMPDIR has about 100 bytes.
	config.Private = filepath.Join(b.WorkDir, strconv.FormatInt(b.boxes.Add(1), 36))
	config.View = b.view(spec)
	config.Trace = spec.Trace
	for path, access := range config.View.Entries {
		if access == sandbox.Lasting {
			config.Lasting = append(config.Lasting, path)
		}
	}
	readOnly := map[string]string{}
	for _, o := range spec.Overlays {
		if _, access := config.View.At(config.View.Resolve(o.Path)); access != sandbox.Lasting {
			readOnly[filepath.Clean(o.Path)] = "this sandbox has none"
		}
	}
	client, err := helper.Start(b.HelperName, syscall.SysProcAttr{})
	if err != nil {
		return nil, err
	}
	opened, err := client.Open(config, b.Cleanup)
	if err != nil {
		return nil, err
	}
	opened.Opened.ReadOnly = readOnly
	if spec.Network == receipt.Loopback {
		b.loopback.Lock()
	}
	return &box{Box: opened, backend: b, config: config}, nil
}

func (b *Backend) view(spec sandbox.Spec) *sandbox.View {
	// The work folder holds the temporary files of other boxes.
	own := map[string]sandbox.Access{b.WorkDir: sandbox.Hidden, b.Info().Files: sandbox.ReadOnly}
	for _, path := range b.Needed {
		own[path] = sandbox.ReadOnly
	}
	return sandbox.NewView(spec, own)
}

type box struct {
	*helper.Box
	backend *Backend
	config  Config
	closed  sync.Once
}

func (b *box) Private() string { return b.config.Private }
func (*box) Root() string      { return "/" }
func (*box) Touched() []string { return nil }

// Env also moves the build cache of Go, which fails where that is read-only.
func (b *box) Env() map[string]string {
	return map[string]string{"TMPDIR": b.Private() + "/tmp", "GOCACHE": b.config.Home() + "/.cache/go-build"}
}

// Missed leaves out the box's own folders and the devices, which no entry of the view names.
func (b *box) Missed(mirror string) []string {
	return slices.DeleteFunc(b.config.View.Missed(b.Sought(), b.config.Home(), mirror), func(path string) bool {
		isOwn := sandbox.Within(path, b.Private()) && !sandbox.Within(path, b.config.Home())
		return isOwn || sandbox.Within(path, "/dev")
	})
}

func (b *box) Close() {
	b.closed.Do(func() {
		b.Release()
		b.Client.Exit()
		if b.config.Network == receipt.Loopback {
			b.backend.loopback.Unlock()
		}
	})
}
