package run

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
)

// entrySum identifies a check's entry in the manifest, with its defaults and its resolved paths.
func entrySum(spec *manifest.Check) string {
	entry, _ := json.Marshal(spec, bundle.Encoding())
	return digest.Bytes(entry).SHA256
}

// conditions hashes a check's command and variables as expanded, and the little else that it meets and that no
// hash of a file shows. "" means that this can't be recorded, and so no pass is carried.
func (e *execution) conditions() string {
	typed := e.typedCommands()
	var key []byte
	if len(e.spec.PassEnv) > 0 || slices.ContainsFunc(slices.AppendSeq(slices.Clone(typed), maps.Values(e.spec.Env)), manifest.HasVariable) {
		key = e.userKey()
		if key == nil {
			return ""
		}
	}
	const output = "{output}" // which is new in every run
	var text strings.Builder
	fmt.Fprintf(&text, "%q\n", environment(e.manifest, e.spec, output))
	for _, item := range typed {
		fmt.Fprintf(&text, "%q\n", e.manifest.Expand(item, output))
	}
	for _, src := range e.manifest.Sources {
		fmt.Fprintf(&text, "%q\n", src.Paths)
	}
	if e.view != nil {
		for _, path := range slices.Concat(e.spec.Inputs, e.view.Inputs) {
			fmt.Fprintf(&text, "%q\n", e.sources.Inputs[path].Executables)
		}
	}
	return keyed(key, text.String())
}
