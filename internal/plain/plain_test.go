package plain

import "testing"

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"plain é\ttext":            "plain é\ttext",
		"\x1b[2J\a\u009b":          `\x1b[2J\a\u009b`,
		"a\rb\r\nc":                `a\rb` + "\nc",
		"\u202eevil\xff":           `\u202eevil\xff`,
		"::error::a\n  ::stop::":   `\x3a:error::a` + "\n  " + `\x3a:stop::`,
		"test.py::case ##[error]a": `test.py::case \x23#[error]a`,
	} {
		if got := Block(text); got != want {
			t.Errorf("Block(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Line("a\n::error::b"); got != `a\n::error::b` {
		t.Errorf("Line gave %q", got)
	}
}
