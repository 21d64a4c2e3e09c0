package tester

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/qualify/qualify/internal/lineage/plan"
)

// userPattern matches either user's id in any case, and the longer where one holds the other.
func userPattern(world *plan.World) *regexp.Regexp {
	pattern := regexp.MustCompile(`(?i)` + regexp.QuoteMeta(world.Users.Owner) + `|` + regexp.QuoteMeta(world.Users.Other))
	pattern.Longest()
	return pattern
}

// shortID is the length up to which an id could be any header's number or word. Such an id counts only after a userKey.
const shortID = 2

// userKey matches the name of a header or a claim that holds a user, at the end of a text.
var userKey = regexp.MustCompile(`(?i)(\bsub|\buid|user|username|principal|customer|behalf.of)(.?id)?"?\s*[:=]\s*"?$`)

// impersonal are headers whose numbers and words could be taken for a longer id too.
var impersonal = []string{"Accept", "Accept-Encoding", "Content-Length", "Content-Type", "User-Agent"}

// base64Word matches the parts of a JWT, and Basic credentials.
var base64Word = regexp.MustCompile(`[A-Za-z0-9+/_-]{6,}`)

// usersIn returns the world's users that the headers name. The headers themselves are never kept.
func (t *Tester) usersIn(header http.Header) (users []string) {
	var found []string
	copied := header.Get(plan.UnknownHeader) != "" // the tester's own claims then say nothing of whom the system took for its user
	for name, values := range header {
		if slices.Contains(impersonal, name) || copied && slices.Contains(plan.UserHeaders, name) {
			continue
		}
		for _, value := range values {
			for _, text := range decodings(value, 2) {
				found = append(found, t.usersInText(name, text)...)
			}
		}
	}
	for _, user := range []string{t.plan.World.Users.Owner, t.plan.World.Users.Other} {
		if slices.ContainsFunc(found, func(name string) bool { return strings.EqualFold(name, user) }) {
			users = append(users, user)
		}
	}
	return users
}

// usersInText returns the ids that stand as whole words in a text from the named header.
func (t *Tester) usersInText(header, text string) (found []string) {
	for _, span := range t.userPattern.FindAllStringIndex(text, -1) {
		id := text[span[0]:span[1]]
		lead := header + ": " + text[max(0, span[0]-40):span[0]]
		before, _ := utf8.DecodeLastRuneInString(lead)
		after, _ := utf8.DecodeRuneInString(text[span[1]:])
		if !inWord(before) && !inWord(after) && (len(id) > shortID || userKey.MatchString(lead)) {
			found = append(found, id)
		}
	}
	return found
}

// inWord leaves out the underscore, as in "token_U-21".
func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// decodings returns a text, and the texts that are encoded in it, so many levels deep: a JWT may hold another.
func decodings(text string, depth int) []string {
	if unescaped, err := url.PathUnescape(text); err == nil {
		text = unescaped
	}
	texts := []string{text}
	if depth == 0 {
		return texts
	}
	for _, word := range base64Word.FindAllString(text, -1) {
		data, err := base64.RawURLEncoding.DecodeString(strings.NewReplacer("+", "-", "/", "_").Replace(word))
		if err == nil && utf8.Valid(data) {
			texts = append(texts, decodings(string(data), depth-1)...)
		}
	}
	return texts
}
