package source

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
)

// roundTripOptions make git read and write every file that it is given, and leave Git LFS out.
var roundTripOptions = strings.Fields(`-c core.splitIndex=false -c core.sparseCheckout=false -c core.ignoreStat=false
	-c core.fileMode=false -c filter.lfs.process= -c filter.lfs.clean= -c filter.lfs.smudge= -c filter.lfs.required=false`)

// acceptConverted accepts a file whose hash differs only if git converts it back to its blob, and a checkout writes
// the same bytes, line endings aside. The first alone would trust a clean filter that drops an edit, and the second
// alone a smudge filter that rewrites code, or line endings changed where git keeps them.
func (p *Pin) acceptConverted(ctx context.Context, r *repo, names []string, c *comparison) error {
	g, err := p.openGit(r, p.gitSpec(r))
	if err != nil {
		return err
	}
	defer g.Close()
	g.run(ctx, nil, "read-tree", r.head)
	g.run(ctx, names, "update-index", "--info-only", "-z", "--stdin")
	edited := NewPathSet(g.run(ctx, nil, "diff-index", "--cached", "--name-only", "-z", "--relative", r.head)...)
	names = slices.DeleteFunc(names, edited.Covers)
	g.run(ctx, names, "checkout-index", "--prefix="+g.Private()+"/checkout/", "-z", "--stdin")
	if g.err != nil {
		return g.err
	}
	g.Stop()
	subfolder, _ := relative(r.top, r.dir)
	checkout := filepath.Join(g.Root(), g.Private(), "checkout", subfolder)
	for _, name := range names {
		if want := hashLines(ctx, checkout, name); want != nil && bytes.Equal(want, hashLines(ctx, r.dir, name)) {
			delete(c.differing, r.prefix+name)
			c.converted = append(c.converted, receipt.Name(r.prefix+name))
		}
	}
	return nil
}

// hashLines hashes a file as if each CRLF were LF. It returns nil if the file can't be read.
func hashLines(ctx context.Context, dir, name string) []byte {
	f, err := digest.Open(dir, name)
	if err != nil {
		return nil
	}
	defer f.Close()
	h := sha256.New()
	lines := bufio.NewReader(f)
	for err == nil && ctx.Err() == nil {
		var line string
		line, err = lines.ReadString('\n')
		h.Write([]byte(strings.Replace(line, "\r\n", "\n", 1)))
	}
	if !errors.Is(err, io.EOF) {
		return nil
	}
	return h.Sum(nil)
}

// A sandboxedGit runs the git commands that may start filters, which are programs and must stay off the network.
// It has an index of its own, and does nothing after an error.
type sandboxedGit struct {
	sandbox.Box
	path, dir string
	env       []string
	err       error
}

func (p *Pin) gitSpec(r *repo) sandbox.Spec {
	// A filter may be installed anywhere. The other paths may lie in /tmp, which is the box's own.
	spec := sandbox.Spec{Network: receipt.DenyAll, Visible: append([]string{"/"}, p.GitFolders()...)}
	for _, name := range []string{"PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"} {
		spec.Visible = append(spec.Visible, filepath.SplitList(os.Getenv(name))...)
	}
	for _, dir := range r.gitDirs {
		spec.Overlays = append(spec.Overlays, sandbox.Overlay{Path: dir}) // filters keep their own files there
	}
	return spec
}

func (p *Pin) openGit(r *repo, spec sandbox.Spec) (*sandboxedGit, error) {
	path, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	box, err := p.sandbox.Open(spec)
	if err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(GitEnv(), func(v string) bool { return strings.HasPrefix(v, "TMPDIR=") })
	env = append(env, "TMPDIR="+box.Private(), "GIT_INDEX_FILE="+box.Private()+"/index", "GIT_DIR="+r.gitDirs[0], "GIT_WORK_TREE="+r.top)
	return &sandboxedGit{Box: box, path: path, dir: r.dir, env: env}, nil
}

// run takes and returns lists of names.
func (g *sandboxedGit) run(ctx context.Context, names []string, args ...string) []string {
	if g.err != nil {
		return nil
	}
	argv := slices.Concat([]string{"git", "-c", "lfs.storage=" + g.Private() + "/lfs"}, gitOptions, roundTripOptions, args)
	out, err := sandbox.Output(ctx, g.Box, sandbox.Command{Path: g.path, Argv: argv, Env: g.env, Dir: g.dir}, joinNUL(names))
	if err != nil {
		g.err = fmt.Errorf("in %s: %w", g.dir, err)
	}
	return splitNUL(string(out))
}
