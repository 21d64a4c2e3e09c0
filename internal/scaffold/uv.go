package scaffold

import (
	"os"
	"os/exec"
	"slices"
	"strings"
)

// uvIndexVariables choose the index, by which uv's cache is kept.
var uvIndexVariables = []string{"UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL"}

// buildThroughUV takes the backend from uv's cache, if it is there. Installing a project leaves it there, and never in
// the environment.
func (py *pythonProject) buildThroughUV(c *check) bool {
	cache := py.uvCache()
	if cache == "" {
		return false
	}
	c.About = "The project's own backend builds it, from uv's cache or else as installed. The wheel joins the receipt."
	c.Script = initFile("build_with_uv.py") + c.Script
	c.Env["UV_CACHE_DIR"] = portable(cache, "UV_CACHE_DIR")
	c.PassEnv = append(c.PassEnv, uvIndexVariables...)
	return true
}

// uvCache returns uv's cache, if a check could get the project's backend from it.
func (py *pythonProject) uvCache() string {
	key := strings.Join(append(py.buildRequirements(), py.python.program), "\n")
	cache, known := py.uvCaches[key]
	if !known {
		cache = py.ask(py.root, "uv", "cache", "dir")
		if cache != "" && !py.uvHasBackend(cache) {
			cache = ""
		}
		py.uvCaches[key] = cache
	}
	return cache
}

// uvHasBackend tries uv as a check would have it: offline, and without the user's configuration. It builds nothing.
func (py *pythonProject) uvHasBackend(cache string) bool {
	home, err := os.MkdirTemp("", "qualify-init-")
	if err != nil {
		return false
	}
	defer os.RemoveAll(home)
	args := slices.Concat([]string{"pip", "install", "--no-build", "--link-mode=symlink", "--target", home + "/backend", "--"}, py.buildRequirements())
	if py.BuildSystem.Backend == "uv_build" && len(py.BuildSystem.Path) == 0 {
		args = []string{"build", "--wheel", "--list", "--out-dir", home} // it is part of uv, if the versions agree
	}
	cmd := exec.Command("uv", args...)
	cmd.Dir = py.abs(py.root)
	cmd.Env = []string{"HOME=" + home, "UV_OFFLINE=1", "UV_CACHE_DIR=" + cache, "UV_PYTHON=" + py.python.program}
	for _, name := range append([]string{"PATH"}, uvIndexVariables...) {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd.Run() == nil
}
