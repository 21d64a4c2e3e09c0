package main

import (
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

func TestAuditCommand(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t)
	const entry = `{"type":"delegation","request_id":"Q","id":"1","principal":"U","from":"U","to":"A","scope":[]}` + "\n"
	const deed = `{"type":"execution","request_id":"Q","delegation":"1","action":"\u001b[2J","resource":"R"}` + "\n"
	testenv.Write(t, dir, map[string]string{"entry": entry, "deed": deed, "empty": "", "bad": entry + "{"})

	qualify(t, dir, "audit", "entry").exits(0, "1 passed")
	qualify(t, dir, "audit", "deed").exits(3, "inconclusive  Q", "next: ")
	qualify(t, dir, "audit", "empty").exits(3, "no lineage events")
	qualify(t, dir, "audit", "entry", "bad").exits(2, "bad, line 2")
	qualify(t, dir, "audit", "absent").exits(2, "absent can't be read")
	if o := qualify(t, dir, "audit", "deed", "entry").exits(1, "outside the scope"); strings.Contains(o.stdout, "\x1b") {
		t.Errorf("an event's text reached the terminal: %q", o.stdout)
	}

	cmd := qualifyCommand(t, dir, "audit", "--json")
	cmd.Stdin = strings.NewReader(entry + deed + strings.Replace(entry, "Q", "P", 1))
	if out := outcomeOf(t, cmd).exits(1).stdout; strings.Count(out, "\n") != 1 ||
		!strings.HasPrefix(out, `{"request_id":"Q","status":"failed","findings":{"final_authorization":{"status":"failed"`) {
		t.Error(out)
	}
}
