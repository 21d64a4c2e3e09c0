package loaded

import (
	"context"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

//go:embed observers/*.py observers/*.pth observers/*.cjs
var observers embed.FS

// StartFile, among the Files, starts the Python observer from any site-packages folder that holds it.
const StartFile = "start.pth"

// Files are the observers, which every check must be able to read. They take their own creation as the start of
// the run.
func Files() map[string][]byte {
	files := map[string][]byte{}
	for _, name := range []string{"python/sitecustomize.py", StartFile, "observer.py", "editable.py", bytecodeFile, "observer.cjs", "runners.cjs"} {
		files[name], _ = observers.ReadFile("observers/" + filepath.Base(name))
	}
	// The user's site has these names in macOS's framework builds, in all others, and in free-threaded ones.
	versions := []string{""}
	for minor := 8; minor <= 15; minor++ {
		versions = append(versions, fmt.Sprint("3.", minor))
	}
	for _, version := range append(versions, "3.13t", "3.14t", "3.15t") {
		files["user/lib/python"+version+"/site-packages/"+StartFile] = files[StartFile]
	}
	return files
}

// Env adds what observing needs to a check's environment. Both paths are as the check sees them.
func Env(env map[string]string, filesDir, log string) {
	env["QUALIFY_LOADS"] = log
	env["QUALIFY_OBSERVERS"] = filesDir
	prepend := func(name, ours, separator string) {
		if env[name] != "" {
			ours += separator + env[name]
		}
		env[name] = ours
	}
	prepend("PYTHONPATH", filesDir+"/python", ":")
	prepend("NODE_OPTIONS", `--require "`+filesDir+`/observer.cjs"`, " ")
	// Outside a virtual environment, this reaches a Python whose PYTHONPATH a script has replaced.
	if env["PYTHONUSERBASE"] == "" {
		env["PYTHONUSERBASE"] = filesDir + "/user"
	}
}

// NameCopy tells Python, by a file beside the log, that the check runs in a copy of these work trees.
func NameCopy(log, root string, trees []string) error {
	return os.WriteFile(log+".copy", []byte(root+"\x00"+strings.Join(trees, "\x00")), 0o600)
}

// An Observation follows one check's log, and hashes what it names while the check is still running.
type Observation struct {
	classifier *Classifier
	file       *os.File

	mu     sync.Mutex
	timer  *time.Timer
	log    log
	closed bool
}

const followEvery = 50 * time.Millisecond

// Observe creates the log that the observers append to.
func (c *Classifier) Observe(ctx context.Context, path string) (*Observation, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	o := &Observation{classifier: c, file: file}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timer = time.AfterFunc(followEvery, func() { o.follow(ctx) })
	return o, nil
}

func (o *Observation) follow(ctx context.Context) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed && o.read(ctx) == nil {
		o.timer.Reset(followEvery)
	}
}

func (o *Observation) read(ctx context.Context) error {
	known := len(o.log.loads)
	err := o.log.read(io.NewSectionReader(o.file, o.log.offset, math.MaxInt64-o.log.offset))
	o.classifier.hash(ctx, o.log.loads[known:])
	return err
}

// Finish returns what was loaded, sorted by path, and whether any interpreter reported. The check has ended.
func (o *Observation) Finish(ctx context.Context, check *manifest.Check, seen Context) (modules []receipt.Module, observed bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.read(ctx); err != nil {
		return nil, false, fmt.Errorf("its log of loaded code %w", err)
	}
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	return o.classifier.classify(ctx, check, seen, o.log.loads), o.log.offset > 0, nil
}

// Omissions are what the test runners left out of their reports. Finish has been called.
func (o *Observation) Omissions() []receipt.Omission {
	o.mu.Lock()
	defer o.mu.Unlock()
	if exists(o.file.Name() + ".pytest") { // the observer's mark of a session that never ended
		return append(o.log.omissions, receipt.Omission{Kind: receipt.OmissionPytestFailed, Count: 1})
	}
	return o.log.omissions
}

// Close stops following the log.
func (o *Observation) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.timer.Stop()
	o.file.Close()
}

// SitePackages returns the package folders of a virtual environment, and nothing for any other folder.
func SitePackages(dir string) (folders []string) {
	if !exists(dir + "/pyvenv.cfg") {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(dir), "lib/*/site-packages")
	for _, name := range names {
		folders = append(folders, source.RealPath(filepath.Join(dir, name)))
	}
	return folders
}
