package loaded

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

type pythonPatterns struct{ requirement, version, token *regexp.Regexp }

var patterns = sync.OnceValue(func() pythonPatterns {
	return pythonPatterns{
		requirement: regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:@\s*\S+|\(?([^;()@]*)\)?)\s*(?:;(.*))?$`),
		version: regexp.MustCompile(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?` +
			`(?:-(\d+)|[-_.]?(post|rev|r)[-_.]?(\d*))?(?:[-_.]?(dev)[-_.]?(\d*))?(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?$`),
		token: regexp.MustCompile(`'[^']*'|"[^"]*"|[<>=!~]+|not\s+in\b|[\w.]+|\S`),
	}
})

// A version follows PEP 440.
type version struct {
	release []int // the epoch comes first
	// suffix is the kind and number of the pre-release, the post-release and the development release, with
	// values for the absent ones that sort as they must.
	suffix [4]int
	local  string
}

const (
	before = -1
	after  = math.MaxInt
)

func parseVersion(text string) (v version, ok bool) {
	g := patterns().version.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if g == nil {
		return v, false
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // none is 0
		return n
	}
	for digits := range strings.SplitSeq(g[1]+"."+g[2], ".") {
		v.release = append(v.release, number(digits))
	}
	v.suffix, v.local = [4]int{after, 0, before, after}, canonical(g[10])
	if g[5]+g[6] != "" {
		v.suffix[2] = number(g[5] + g[7])
	}
	if g[8] != "" {
		v.suffix[3] = number(g[9])
	}
	if g[3] != "" {
		v.suffix[0], v.suffix[1] = min(int(g[3][0]), 'c'), number(g[4])
	} else if g[8] != "" && !v.isPost() {
		v.suffix[0] = before
	}
	return v, true
}

func (v version) isPre() bool  { return v.suffix[0] != after || v.suffix[3] != after }
func (v version) isPost() bool { return v.suffix[2] != before }

// comparePrefix compares the first n numbers of two releases.
func (v version) comparePrefix(w version, n int) int {
	padded := func(release []int) []int { return slices.Concat(release, make([]int, n))[:n] }
	return slices.Compare(padded(v.release), padded(w.release))
}

// satisfies applies one version specifier, such as ">=" and "1.2". It isn't ok if one of them is malformed.
func satisfies(installed, op, target string) (met, ok bool) {
	if op == "===" {
		return strings.EqualFold(installed, target), true
	}
	target, wildcard := strings.CutSuffix(target, ".*")
	v, validV := parseVersion(installed)
	w, validW := parseVersion(target)
	if !validV || !validW {
		return false, false
	}
	release := v.comparePrefix(w, max(len(v.release), len(w.release)))
	order := cmp.Or(release, slices.Compare(v.suffix[:], w.suffix[:]))
	switch op {
	case "==", "!=":
		equal := order == 0 && (w.local == "" || v.local == w.local)
		if wildcard {
			equal = v.comparePrefix(w, len(w.release)) == 0
		}
		return equal == (op == "=="), true
	case "~=":
		return order >= 0 && v.comparePrefix(w, len(w.release)-1) == 0, len(w.release) > 2
	case "<=":
		return order <= 0, true
	case ">=":
		return order >= 0, true
	case "<": // not a pre-release of the target itself
		if !w.isPre() {
			w.suffix[3] = 0
			if !w.isPost() {
				w.suffix[0] = before
			}
		}
		return cmp.Or(release, slices.Compare(v.suffix[:], w.suffix[:])) < 0, true
	case ">": // nor a post-release of it
		own := release == 0 && v.isPost() && !w.isPost() && w.suffix[3] == after && [2]int(v.suffix[:]) == [2]int(w.suffix[:])
		return order > 0 && !own, true
	}
	return false, false
}
