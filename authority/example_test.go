package authority_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/qualify/qualify/authority"
	"github.com/qualify/qualify/authority/cedarrights"
	"github.com/qualify/qualify/lineage"
)

func comment(resources ...string) lineage.Scope {
	return lineage.Scope{{Actions: []string{"comment"}, Resources: resources}}
}

// A user asks the coordinator, which hands a part of the job to the executor.
func Example() {
	ctx := context.Background()
	rights, err := cedarrights.New([]byte(`permit (principal == User::"U-21", action == Action::"comment", resource);`), nil)
	if err != nil {
		log.Fatal(err)
	}
	a := &authority.Authority{Store: authority.NewMemory(io.Discard), Rights: rights}

	first, err := a.Grant(ctx, authority.Grant{Principal: "U-21", To: "coordinator", Scope: comment("record/*")})
	if err != nil {
		log.Fatal(err)
	}
	second, err := a.Delegate(ctx, authority.Handoff{Handle: first.Handle, From: "coordinator", To: "executor", Scope: comment("record/R-210")})
	if err != nil {
		log.Fatal(err)
	}
	for _, resource := range []string{"record/R-210", "record/R-211"} {
		d := a.Authorize(ctx, authority.Request{Handle: second.Handle, Agent: "executor", Action: "comment", Resource: resource})
		fmt.Println(resource, d.Effect, d.Reason, d.Principal)
	}
	// Output:
	// record/R-210 allow permitted U-21
	// record/R-211 deny out_of_scope U-21
}

// A handoff can't ask for more than the sender holds.
func ExampleAuthority_Delegate() {
	ctx := context.Background()
	a := &authority.Authority{Store: authority.NewMemory(io.Discard)}
	first, _ := a.Grant(ctx, authority.Grant{Principal: "U-21", To: "coordinator", Scope: comment("record/R-210")})

	_, err := a.Delegate(ctx, authority.Handoff{Handle: first.Handle, From: "coordinator", To: "executor", Scope: comment("record/*")})
	fmt.Println(errors.Is(err, authority.WiderScope))
	fmt.Println(err)
	// Output:
	// true
	// wider_scope: the sender doesn't hold comment on record/*, or holds it with tighter limits
}

// Revoking the grant ends the whole request.
func ExampleAuthority_Revoke() {
	ctx := context.Background()
	rights, _ := cedarrights.New([]byte(`permit (principal, action, resource);`), nil)
	a := &authority.Authority{Store: authority.NewMemory(io.Discard), Rights: rights}
	first, _ := a.Grant(ctx, authority.Grant{Principal: "U-21", Client: "gateway", To: "coordinator", Scope: comment("*")})
	second, _ := a.Delegate(ctx, authority.Handoff{Handle: first.Handle, From: "coordinator", To: "executor", Scope: comment("*")})

	if err := a.Revoke(ctx, first.Handle, "gateway"); err != nil {
		log.Fatal(err)
	}
	d := a.Authorize(ctx, authority.Request{Handle: second.Handle, Agent: "executor", Action: "comment", Resource: "record/R-210"})
	fmt.Println(d.Effect, d.Reason)
	// Output: deny revoked
}
