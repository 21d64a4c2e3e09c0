package packages

import (
	"path"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"

	"github.com/qualify/qualify/internal/digest"
)

var (
	// knownPoetry matches the first line of a lock file by Poetry 1.3 to 2.5. A later one may hash more of the project.
	knownPoetry = regexp.MustCompile(`^# .* by Poetry (?:and|1\.|2\.[0-5]\.)`)
	contentHash = regexp.MustCompile(`content-hash = "(\w+)"`)
	nonASCII    = regexp.MustCompile(`[^\x00-\x7f]`)
)

// isOutdated reports whether Poetry refuses a lock file, as the requirements have changed since it was written.
func isOutdated(lockFile string) bool {
	lock := ReadFile(lockFile)
	locked := contentHash.FindStringSubmatch(lock)
	if locked == nil || !knownPoetry.MatchString(lock) {
		return false
	}
	var config struct {
		Project map[string]any
		Groups  map[string]any `toml:"dependency-groups"`
		Tool    struct{ Poetry map[string]any }
	}
	if toml.Unmarshal([]byte(ReadFile(path.Dir(lockFile)+"/pyproject.toml")), &config) != nil {
		return false
	}
	project := pick(config.Project, "requires-python", "dependencies", "optional-dependencies")
	poetry := config.Tool.Poetry
	// Poetry 2.0 took in the project's table, and 2.3 its groups.
	for _, content := range []any{hashedContent(poetry, nil, nil), hashedContent(poetry, project, nil), hashedContent(poetry, project, config.Groups)} {
		// This is how Python writes JSON, but for its escapes.
		text, err := json.Marshal(content, json.Deterministic(true), jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true))
		if err != nil || nonASCII.Match(text) || digest.Bytes(text).SHA256 == locked[1] {
			return false
		}
	}
	return true
}

// hashedContent is what Poetry hashes, given the tables that it knows.
func hashedContent(poetry, project, groups map[string]any) map[string]any {
	own := pick(poetry, "dependencies", "source", "extras", "dev-dependencies", "group")
	if len(project)+len(groups) == 0 {
		for _, key := range []string{"dependencies", "source", "extras", "dev-dependencies"} {
			own[key] = poetry[key] // even if it is null
		}
		return own
	}
	content := map[string]any{"tool": map[string]any{"poetry": own}}
	if len(project) > 0 {
		content["project"] = project
	}
	if len(groups) > 0 {
		content["dependency-groups"] = groups
	}
	return content
}

func pick(table map[string]any, keys ...string) map[string]any {
	picked := map[string]any{}
	for _, key := range keys {
		if value, found := table[key]; found {
			picked[key] = value
		}
	}
	return picked
}
