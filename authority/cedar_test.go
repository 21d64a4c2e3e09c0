package authority_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/authority"
	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/lineage"
)

func TestCedar(t *testing.T) {
	const (
		all      = `permit (principal, action, resource);`
		entities = `[{"uid": {"type": "User", "id": "U-21"}, "attrs": {}, "parents": [{"type": "Group", "id": "staff"}]}]`
		costly   = all + `forbid (principal, action, resource) when { context has n && context.n > 100 };`
	)
	when := func(condition string) string {
		return `permit (principal, action, resource) when { ` + condition + ` };`
	}
	allow, deny, failed := authority.Permitted, authority.NotEntitled, authority.PolicyError
	for _, c := range []struct {
		policies, resource, params string
		want                       authority.Reason
	}{
		{``, "x", `{}`, deny},
		{`permit (principal == User::"U-21", action == Action::"comment", resource == record::"7/a");`, "record/7/a", `{}`, allow},
		{`permit (principal == User::"U-22", action, resource);`, "x", `{}`, deny},
		{all + `forbid (principal == User::"U-21", action, resource);`, "x", `{}`, deny},
		{`permit (principal in Group::"staff", action, resource == Resource::"R-210");`, "R-210", `{}`, allow},
		{all + `forbid (principal, action, resource) when { resource.locked };`, "x", `{}`, failed},
		{all + `forbid (principal == User::"U-21", action, resource) when { principal.suspended };`, "x", `{}`, failed},
		{all + when(`context.absent`), "x", `{}`, failed},
		{costly, "x", `{"n": 100.0}`, allow},
		{costly, "x", `{"n": null, "unused": [0.123456, null, 1e300]}`, allow},
		{costly, "x", `{"n": 101}`, deny},
		{costly, "x", `{"n": 100.00001}`, failed},
		{costly, "x", `{"n": 9223372036854775808}`, failed},
		{costly, "x", `{"n": 1e300}`, failed},
		{when(`context.n == 9007199254740993`), "x", `{"n": 9007199254740993}`, allow},
		{when(`context.n == 9007199254740992`), "x", `{"n": 9007199254740993}`, deny},
		{when(`context.n.lessThan(decimal("20.0"))`), "x", `{"n": 19.99}`, allow},
		{when(`context.a.tags.contains("b") && context.ok`), "x", `{"a": {"tags": ["b"]}, "ok": true}`, allow},
		{when(`context.who == principal`), "x", `{"who": {"__entity": {"type": "User", "id": "U-21"}}}`, deny},
	} {
		b := newBed(t)
		var err error
		b.Rights, err = authority.NewCedar([]byte(c.policies), []byte(entities))
		testenv.Must(t, err)
		var params lineage.Params
		testenv.Must(t, json.Unmarshal([]byte(c.params), &params))
		t.Log(c.policies, c.params)
		b.expect(b.grant(comment("*")).Handle, c.resource, params, c.want.Effect(), c.want)
	}
}

func TestCedarTakesGoValues(t *testing.T) {
	rights, err := authority.NewCedar([]byte(`permit (principal, action, resource) when { context.n == 7 && context.tags.contains("a") };`), nil)
	testenv.Must(t, err)
	if ok, err := rights.Permits(t.Context(), "U", "read", "x", lineage.Params{"n": uint8(7), "tags": []string{"a"}}); !ok {
		t.Errorf("not permitted: %v", err)
	}
}

func TestCedarNamesTheFault(t *testing.T) {
	for _, c := range [][3]string{
		{"\npermit (principal, action resource);", `[]`, ":2:"},
		{``, `[{"uid": {"type": "User", "id": "a", "id": "b"}}]`, "entities"},
		{``, ``, "entities"},
	} {
		if _, err := authority.NewCedar([]byte(c[0]), []byte(c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q got %v", c, err)
		}
	}
}
