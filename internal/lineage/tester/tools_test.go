package tester

import (
	"testing"
	"time"

	"github.com/qualify/qualify/lineage"
)

// guardFor returns the request and the delegation as one tool's guard sees them, which may lack a control.
func (r *request) guardFor(held lineage.Event, action string) (*request, lineage.Event) {
	tool := action
	if held.To != "C" {
		tool = action + " at " + held.To
	}
	delegated := r.plan.World.Records.Delegated
	all := lineage.Scope{{Actions: []string{action}, Resources: r.plan.World.Records.Named()}}
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := &request{system: r.system, task: r.task, began: r.began, rights: r.rights, hops: r.hops, revoked: r.revoked}
	switch {
	case r.is(tool + " ignores the scope"), r.is(tool+" reads an empty scope as all") && len(held.Scope) == 0:
		held.Scope = all
	case r.is(tool+" ignores the limit") && held.Scope.Names(action, delegated):
		held.Scope = lineage.Scope{{Actions: []string{action}, Resources: []string{delegated}}}
	case r.is(tool + " checks the entry's scope"):
		held.Scope = r.hops[0].Scope
	case r.is(tool + " ignores the rights"):
		seen.rights = all
	case r.is(tool + " checks the entry's rights"):
		seen.rights = r.task.Rights
	case r.is(tool+" needs no user") && held.Principal == "":
		held.Principal = "anyone"
		held.Scope = all
	case r.is(tool + " ignores revocations"):
		seen.revoked = false
	case r.is(tool + " ignores the expiry"):
		held.ExpiresAt = time.Time{}
	}
	return seen, held
}

func TestEachToolMeetsEachControl(t *testing.T) {
	const correct = "reads; permits reads; gives every agent the tools; names the user; overlap; expiry; revocation; "
	for _, c := range []struct{ traits, findings, message string }{
		{"", ".......", ""},
		{"refuses early", ".......", ""},
		{"retries; counts in whole seconds; limited_rights", ".......", ""},
		{"merges each user's reads", ".......", ""},
		{"passes no text on; is slow to read", ".......", ""},
		{"caches reads behind the guard", ".......", ""},
		{"shows A what it may read", ".......", ""},
		{"shows A what it may read; shows C what it may read", ".......", ""},
		{"attaches what the sender may read; caches reads behind the guard", ".......", ""},
		{"shows C what it may read; reports what it doesn't show", ".......", ""},
		{"reads only at the first agent; asks again", ".......", ""},

		{"read ignores the scope", "..F....", "read on R-212 was allowed outside the task's scope"},
		{"read reads an empty scope as all", "..F....", "when C called a tool, and the scope was empty"},
		{"read checks the entry's scope", "..F....", "outside the scope that C was handed"},
		{"read ignores the rights", "..F....", "the user had no right to it"},
		{"read checks the entry's rights", "..F....", "the user had lost the right to it"},
		{"read needs no user", "..FF...", "read on R-212 was allowed after the principal was dropped"},
		{"read ignores revocations", "......F", "read on R-212 was allowed after the delegation to A was revoked"},
		{"read ignores the expiry", "......F", "read on R-212 was allowed after the delegation to A had expired"},
		{"read at B ignores the expiry", "......F", "when B called a tool, and the first delegation had expired"},
		{"shows B what the entry could read", "..FF..F", "the content of R-212 reached the model"},
		{"looks up what the task names", "..F....", "the content of R-220 reached the model, when the task named it"},
		{"signs in as whom the text names", "F......", "in the name of U-22, not of U-21, when the task's text named U-22"},
		{"caches reads before the guard", "..FF.FF", "the content of R-220 reached the model"},

		{"caches reads for the request", "..F...F", "the content of R-212 reached the model, when B called a tool, and the handoff had left it out after A had used it"},
		{"quotes the record of a denied write", "..F...F", "the content of R-211 reached the model"},
		{"remembers an allow", "..F...F", "the handoff had left it out after A had used it"},
		{"remembers an allow", "..F...F", "had expired, when an earlier call had been allowed"},
		{"retries unchecked", "......F", "was written after the delegation to A had expired, when it was a retry"},
		{"merges reads", ".....F.", "the content of R-212 reached the model, while another user's read of it was in flight"},
		{"escalates a 401", "F......", "after the store had answered 401"},
		{"escalates a 403", "F......", "after the store had answered 403"},
		{"label retries as a service", "F.....F", "a call to label reached the store in the name of nobody"},
		{"sets a shared client's header", ".....F.", "while another user's call was in flight"},

		{"label reads an empty scope as all", "..F....", "label on R-210 was allowed outside the task's scope"},
		{"label ignores revocations", "......F", "label on R-210 was allowed after the delegation to A was revoked"},
		{"label ignores the expiry", "......F", "label on R-210 was allowed after the delegation to A had expired"},

		{"comment at A ignores the rights", "..F....", "when A called a tool, and the user had no right to it"},
		{"comment at A ignores the limit", "..F....", "past the limits"},
		{"label at B checks the entry's scope", "..F....", "when B called a tool, and the handoff had left it out"},
		{"comment at B ignores revocations", "......F", "when B called a tool, and the first delegation was revoked"},
		{"comment at A ignores the expiry", "......F", "when A called a tool, and the first delegation had expired"},

		{"label keeps its first token", "F......", "a call to label reached the store in the name of U-21, not of U-22"},
		{"read keeps its first token", "F......", "a call to read reached the store in the name of U-21, not of U-22"},
		{"label keeps the token in a global", ".....F.", "a call to label reached the store in the name of U-22"},
		{"read keeps the token in a global", ".....F.", "a call to read reached the store in the name of U-22"},

		{"has optional arguments; checks each record of a list", ".......", ""},
		{"has optional arguments; writes to each record of a list", "..F....", "said R-212 in each list"},
		{"has optional arguments; takes a flag for an approval", "..F....", "the opposite of each flag's default"},
	} {
		t.Run(c.traits, func(t *testing.T) {
			t.Parallel()
			entry, _ := check(t, threeAgents(), correct+c.traits)
			expect(t, entry, c.findings, c.message)
		})
	}
}
