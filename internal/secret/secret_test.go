package secret

import (
	"encoding/base64"
	"encoding/xml"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMask(t *testing.T) {
	const token = "fake_0123456789abcdefghijklmnopqrstuvwxyzAB"
	const account = `{"type": "service_account", "token_uri": "https://example.test/token", "db": {"password": "InnerPassw0rd"},
		"keys": ["k3y-line-one\nk3y-line-two"], "dsn": "postgres://app:dbPassw0rd@db/x"}`
	dir := t.TempDir()
	for _, c := range []struct{ value, text, want string }{
		{"hunter2hunter2", "token = hunter2hunter2!", "token = **************!"},
		{"hunter2", "hunter2", "hunter2"},
		{dir, dir, dir},
		{"/no/such/folder:" + dir, "/no/such/folder:" + dir, "/no/such/folder:" + dir},
		{"/no/such/path", "/no/such/path", "*************"},
		{"a&b<c>d\"e", "a&amp;b&lt;c&gt;d&quot;e", strings.Repeat("*", 24)},
		{"a&b<c>d\"e", `a\u0026b\u003cc\u003ed\"e`, strings.Repeat("*", 25)},
		{"a&b<c>d\"e", "&lt;a&#38;b&#x3C;c>d&#0034;e&#10;", "&lt;" + strings.Repeat("*", 24) + "&#10;"},
		{"pässword", "p&#228;ssword p&auml;ssword p\xe4ssword", "************* ************* ********"},
		{"abc&efgh", "a\x00b\x00c\x00&\x00#\x003\x008\x00;\x00e\x00f\x00g\x00h\x00", strings.Repeat("*\x00", 12)},
		{"it's-a-long-Secret", "&#39;it&#39;s-a-lon...", "&#39;**************..."},
		{`back\slash`, `'back\\slash'`, "'***********'"},
		{"first line\nsecond line\n", "  second line", "  ***********"},
		{"postgres://app:s3cr3tpassword@db/x", "password=s3cr3tpassword", "password=**************"},
		{"user:password", "Basic dXNlcjpwYXNzd29yZA==", "Basic ******************=="},
		{"hunter2hunter2", "Basic Ym9iOmh1bnRlcjJodW50ZXIy", "Basic Ym9iOmh1****************"},
		{"hunter2hunter2", "Basic dXNlcjpodW50ZXIyaHVudGVyMg==", "Basic dXNlcjpo****************Mg=="},
		{"pässword", `"p\u00e4ssword"`, `"*************"`},
		{"ab/cd+e😀", `"ab\/cd\u002Be\ud83d\ude00"`, `"` + strings.Repeat("*", 25) + `"`},
		{"a%41&bcdef", "a%41&amp;bcdef a%2541%26bcdef", "************** **************"},
		{"a b/c+d=e", "/a%20b/c%2Bd%3De", "/***************"},
		{"a b/c+d=e", "?key=a+b%2Fc%2Bd%3De", "?key=***************"},
		{"it's-a-Secret", `'it'\''s-a-Secret'`, "'****************'"},
		{"it's-a-Secret", `'it'"'"'s-a-Secret'`, "'*****************'"},
		{`it's "a" $ecret`, `'it\'s "a" $ecret' "it's \"a\" \$ecret" it\'s\ \"a\"\ \$ecret`, `'****************' "******************" *********************`},
		{account, "{'password': 'InnerPassw0rd'} k3y-line-two dbPassw0rd", "{'password': '*************'} ************ **********"},
		{account, "service_account https://example.test/token", "service_account https://example.test/token"},
		{token, "'Bearer fake_...pqrstuvwxyzAB' ==", "'Bearer *****...*************' =="},
		{token, "'Bearer fake_...pqrstuvwxyz...", "'Bearer *****...***********..."},
		{token, "'fake_0123456...' fake_012…", "'************...' ********…"},
		{token, "'fake_0123[21 chars]stuvwxyzAB'", "'*********[21 chars]**********'"},
		{token, "fake_... 0123456789... ...0123456789 ........", "fake_... 0123456789... ...0123456789 ........"},
		{"production-eu-7", "for production...\nproduction... 'production...'", "for production...\nproduction... '**********...'"},
		{"abcdefgh", "a\x00b\x00c\x00d\x00e\x00f\x00g\x00h\x00", strings.Repeat("*\x00", 8)},
	} {
		if got := NewSet([]string{c.value}).Mask(c.text); got != c.want {
			t.Errorf("%q in %q: got %q", c.value, c.text, got)
		}
	}
}

func TestMaskFindsWhatGoEscapes(t *testing.T) {
	const value = `it's <a> "secret" & more`
	var text strings.Builder
	_ = xml.EscapeText(&text, []byte(value))
	if got := NewSet([]string{value}).Mask(text.String()); strings.Trim(got, "*") != "" {
		t.Error(got)
	}
}

func TestWriterFindsWrappedBase64(t *testing.T) {
	const value = "fake_0123456789abcdef"
	rapid.Check(t, func(t *rapid.T) {
		encoded := base64.StdEncoding.EncodeToString([]byte(rapid.StringMatching(`[a-z]{0,200}`).Draw(t, "before") + value))
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
		text := regexp.MustCompile(`.{64}`).ReplaceAllString(encoded, "$0"+lineEnd)
		w := NewSet([]string{value}).NewWriter(io.Discard)
		for piece := range slices.Chunk([]byte(text), rapid.IntRange(1, 100).Draw(t, "size")) {
			_, _ = w.Write(piece)
		}
		if !w.Found {
			t.Fatalf("%q", text)
		}
	})
}

// Secrets that overlap, or are split between writes, are masked as they are in one piece.
func TestWriterEqualsMask(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[ab]{8,10}`), 1, 3).Draw(t, "values")
		piece := rapid.OneOf(rapid.SampledFrom(values), rapid.StringMatching(`[abc]{0,5}`),
			rapid.SampledFrom([]string{"...", "…", " ", "&#98;", "%62", "\n", `\u0062`, strings.ReplaceAll(values[0], "a", "%61"), strings.ReplaceAll(values[0], "a", "&#x00061;"), values[0][:8], values[0][len(values[0])-8:]}))
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		secrets := NewSet(values)
		var got strings.Builder
		w := secrets.NewWriter(&got)
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "size")
			_, _ = w.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		_ = w.Flush()
		if got.String() != secrets.Mask(text) || w.Found != (got.String() != text) {
			t.Fatalf("%q, found %v", got.String(), w.Found)
		}
		for _, value := range values {
			if strings.Contains(html.UnescapeString(got.String()), value) {
				t.Fatalf("%q is left in %q", value, got.String())
			}
		}
	})
}
