package run

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/sandbox"
)

// Defaults that keep tools from trying the network, and that a check may override.
var offlineDefaults = []string{"UV_NO_SYNC=1", "GOPROXY=off", "npm_config_offline=true"}

// Settings that no check can override.
var forced = []string{"UV_OFFLINE=1", "HF_HUB_OFFLINE=1", "TRANSFORMERS_OFFLINE=1", "PYTHONDONTWRITEBYTECODE=1"}

var inherited = sync.OnceValue(func() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !strings.HasPrefix(name, "LC_") && !slices.Contains([]string{"PATH", "LANG", "TZ", "USER", "LOGNAME"}, name)
	})
})

// environment is all that the manifest and the caller decide of a check's variables. The box adds the rest.
func environment(m *manifest.Manifest, spec *manifest.Check, output string) map[string]string {
	env := map[string]string{}
	set := func(pairs ...string) {
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
	}
	set(inherited()...)
	set(offlineDefaults...)
	for _, name := range spec.PassEnv {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	for name, value := range spec.Env {
		env[name] = m.Expand(value, output)
	}
	set(forced...)
	set(m.Dialect.Forced...)
	// Go's test cache would replay a pass that needed the network.
	env["GOFLAGS"] = strings.TrimSpace(env["GOFLAGS"] + " -count=1")
	return env
}

// addBoxEnv sets what the box provides.
func (e *execution) addBoxEnv() {
	env := map[string]string{"HOME": e.box.Private() + "/home"}
	maps.Copy(env, e.env)
	e.sources.AddSafeDirectories(env)
	env["GOFLAGS"] = strings.TrimSpace(strings.Join(e.cgoFlags(), " ") + " " + env["GOFLAGS"])
	for name, folder := range e.box.Env() {
		if !sandbox.Within(env[name], e.output.dir) { // any other folder would be read-only in such a box
			env[name] = folder
		}
	}
	if !e.sandbox.Info().Overlays {
		// Java reads neither variable, and would write to /tmp and to the account's own home.
		ours := `"-Djava.io.tmpdir=` + env["TMPDIR"] + `" "-Duser.home=` + env["HOME"] + `" `
		env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(ours + env["JAVA_TOOL_OPTIONS"])
	}
	for _, name := range []string{"PATH", "PYTHONPATH"} {
		if e.spec.Env[name] != "" {
			env[name] = anchored(env[name], e.cwd)
		}
	}
	e.env = env
}

// anchored puts the absolute path after each relative folder of a search path, for a test that changes its folder
// and then starts a program.
func anchored(searchPath, cwd string) string {
	var folders []string
	for _, folder := range filepath.SplitList(searchPath) {
		folders = append(folders, folder)
		if folder != "" && !filepath.IsAbs(folder) {
			folders = append(folders, sandbox.Join(cwd, folder))
		}
	}
	return strings.Join(folders, ":")
}

// command is argv as the box starts it, with the check's environment and folder.
func (e *execution) command(path string, argv []string) sandbox.Command {
	env := make([]string, 0, len(e.env))
	for name, value := range e.env {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return sandbox.Command{Path: path, Argv: argv, Env: env, Dir: e.cwd}
}

func (e *execution) expand(items []string) []string {
	expanded := make([]string, len(items))
	for i, item := range items {
		expanded[i] = e.manifest.Expand(item, e.output.dir)
	}
	return expanded
}
