package packages

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// readCode gives a distribution that doesn't list its files its top-level modules.
func readCode(record, distribution string) map[string]string {
	listed := ReadFile(record + "/RECORD")
	if listed == "" {
		listed = cmp.Or(ReadFile(record+"/top_level.txt"), distribution)
	}
	code := map[string]string{}
	for line := range strings.Lines(listed) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), ",")
		if ending := path.Ext(name); ending == ".py" || ending == ".so" || ending == "" {
			code[name], _, _ = strings.Cut(rest, ",")
		}
	}
	return code
}

// Altered lists the loaded Python files that were edited after their package was installed. Extension modules are
// left out, as images often strip them.
func (lists Lists) Altered(modules []receipt.Module) (altered []receipt.Name) {
	for _, m := range modules {
		if m.Origin == receipt.OriginInstalled && path.Ext(string(m.Path)) == ".py" && lists.isAltered(string(m.Path), m.SHA256) {
			altered = append(altered, m.Path)
		}
	}
	return slices.Compact(altered)
}

func (lists Lists) isAltered(file, sha256 string) bool {
	owner := lists.Owner(file)
	if owner == nil || owner.Type != "pypi" {
		return false
	}
	name := strings.TrimPrefix(file, path.Dir(owner.record)+"/")
	sum, _ := hex.DecodeString(sha256)
	hash := "sha256=" + base64.RawURLEncoding.EncodeToString(sum)
	recordsIt := func(e *Entry) bool { return e.code()[name] == hash }
	switch {
	case recordsIt(owner), !strings.HasPrefix(owner.code()[name], "sha256="):
		return false
	case !isNewer(file, owner.record+"/RECORD"): // some wheels come with wrong hashes, which pip keeps
		return false
	case slices.ContainsFunc(lists.Python(), recordsIt): // two packages may hold one file
		return false
	}
	// Conda and the system patch their packages, and whoever supplies a Python may patch the pip that comes with it.
	return owner.IsFromWheel() && owner.Name != "pip"
}
