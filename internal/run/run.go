// Package run schedules a manifest's checks, executes each in a sandbox and records what happened. It prints nothing.
package run

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/cache"
	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/secret"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/view"
)

// grace is how long hashing may go on after an interruption, so that what is quick to read still gets into the receipt.
const grace = 2 * time.Second

// Options say how to run a manifest.
type Options struct {
	// Output is the absolute path of the receipt's folder, which doesn't exist yet.
	Output string
	// Jobs is how many checks run at once; 0 leaves it to the schema.
	Jobs  int
	Only  []string
	Shard receipt.Shard
	// Rerun is the folder of an earlier receipt, whose passes may be carried over.
	Rerun string
	// Repeat is the verified receipt whose manifest this is, and whose hashes pin a source that has no repository.
	Repeat *bundle.Folder
	// Private are files that no check may see, such as the signing key.
	Private []string
	Version string
	// Events, if set, is told what happens, by one goroutine at a time.
	Events func(Event)
}

// An Event is a step of the run. Of the first, only Total is set.
type Event struct {
	Total   int // checks selected
	Started *manifest.Check
	Ended   *receipt.Check
	// Reads would have been enough for the trial that has ended.
	Reads []string
}

// A runner holds what the checks of one run share.
type runner struct {
	Options
	manifest *manifest.Manifest
	index    map[string]int // of checks, by id
	selected []int
	needed   map[string]bool // the ids that a selected check needs
	cgoFlags func() []string
	receipt  *receipt.Receipt
	secrets  *secret.Set

	sandbox  *sandbox.Sandbox
	sources  *source.Set
	inputs   map[string][]receipt.File // a check's entries for each input
	views    map[int]*view.View        // by check
	packages packages.Inventory
	cache    *cache.Cache // nil without one
	harness  harness
	earlier  *bundle.Folder // of a rerun
	rerun    *rerun
	trial    *trial // set by "try"
	userKey  func() []byte
	// usesCopies says whether the checks run in copies of the work trees.
	usesCopies func() bool

	root   *os.Root // the receipt's folder
	claims *claims

	mu         sync.Mutex // guards what follows, and the receipt's limits and undeclared files
	outputs    []*output  // by check, once it has ended
	ended      int
	idleCopies []*treeCopy // the oldest first

	loadState
}

// Run qualifies the manifest, and leaves all but the receipt and its seal in the output folder.
// Ending ctx stops all work, and the receipt says so. A *verdict.Refusal means that nothing ran or was written.
func Run(ctx context.Context, m *manifest.Manifest, opt Options) (*receipt.Receipt, error) {
	start := time.Now()
	r, err := newRunner(m, opt)
	if err := errors.Join(err, checkNew(opt.Output)); err != nil {
		return nil, err
	}
	defer r.close()
	durations := sync.OnceValue(r.lastDurations)
	go durations()
	err = r.prepare(ctx)
	switch {
	case ctx.Err() != nil:
		r.sources = nil // they may be only half compared
		r.receipt.SourceSnapshots = nil
	case err != nil:
		return nil, err
	}
	journal, err := r.createOutput()
	if err != nil {
		return nil, err
	}
	scheduleErr := r.schedule(ctx, journal.append, durations())
	r.receipt.Journal, err = journal.finish()
	if err := errors.Join(scheduleErr, err); err != nil {
		return nil, err
	}
	sandbox.RemoveTree(filepath.Join(r.Output, r.claims.workFolder))
	r.checkIntegrity(ctx)
	r.completeLimits()
	r.recordVariables()
	slices.SortFunc(r.receipt.UndeclaredFiles, func(a, b receipt.UndeclaredFile) int { return cmp.Compare(a.Path, b.Path) })
	r.receipt.CheckedAt = now()
	r.receipt.DurationSeconds = seconds(start)
	r.receipt.Mask = r.secrets.Mask
	judge.Conclude(r.receipt, m)
	r.recordRepeat()
	return r.receipt, nil
}

func newRunner(m *manifest.Manifest, opt Options) (*runner, error) {
	selected, err := m.Select(opt.Only, opt.Shard)
	if err != nil {
		return nil, err
	}
	if opt.Events == nil {
		opt.Events = func(Event) {}
	}
	if m.Dialect.Serial {
		opt.Jobs = cmp.Or(opt.Jobs, 1)
	}
	opt.Jobs = cmp.Or(opt.Jobs, runtime.GOMAXPROCS(0))
	r := &runner{
		Options:  opt,
		manifest: m,
		index:    m.Index(),
		selected: selected,
		secrets:  &secret.Set{},
		userKey:  sync.OnceValue(userKey),
		outputs:  make([]*output, len(m.Checks)),
		receipt: &receipt.Receipt{
			Scope:          m.Scope,
			RulesVersion:   judge.RulesVersion,
			ManifestPath:   receipt.Name(m.Path),
			ManifestSHA256: digest.Bytes(m.Bytes).SHA256,
			HarnessVersion: opt.Version,
			Platform:       runtime.GOOS + "/" + runtime.GOARCH,
			Only:           opt.Only,
			Shard:          opt.Shard,
		},
	}
	for i := range m.Checks {
		r.receipt.Checks = append(r.receipt.Checks, m.Checks[i].Record())
	}
	r.usesCopies = sync.OnceValue(r.lacksOverlays)
	r.cgoFlags = sync.OnceValue(func() []string { return uncachedCgo(r.sources.Tracked) })
	r.needed = map[string]bool{}
	for _, i := range selected {
		maps.Copy(r.needed, source.NewPathSet(m.Checks[i].Needs...))
	}
	r.claims = newClaims(m, r.upstream)
	return r, nil
}

func (r *runner) close() {
	if r.root != nil {
		r.root.Close()
	}
	if r.sandbox != nil {
		r.sandbox.Close()
	}
	if r.cache != nil {
		r.cache.Trim()
	}
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func seconds(since time.Time) float64 { return float64(time.Since(since).Microseconds()) / 1e6 }
