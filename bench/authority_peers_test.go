package bench

import (
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/biscuit-auth/biscuit-go/v2"
	"github.com/biscuit-auth/biscuit-go/v2/datalog"
	"github.com/biscuit-auth/biscuit-go/v2/parser"

	"github.com/qualify/qualify/internal/testenv"
)

// biscuitDeciders decide on tokens of three blocks, one from parsed and verified tokens and one from their bytes.
// All Datalog is parsed beforehand, and neither checks the holder or a revocation.
func biscuitDeciders(b *testing.B) (verified, serialized decider) {
	const hop = `check if operation("comment"), resource("record/R-210"), characters($n), $n <= 200, time($t), $t < 2999-01-01T00:00:00Z;`
	first, err := parser.FromStringBlock(`user("U-21");` + hop)
	testenv.Must(b, err)
	later, err := parser.FromStringBlock(hop)
	testenv.Must(b, err)
	request, err := parser.FromStringAuthorizer(fmt.Sprintf(`operation("comment"); resource("record/R-210"); characters(%d); time(%s);
		allow if user("U-21"), operation("comment"), resource($r), $r.starts_with("record/");`, len(commentText), time.Now().UTC().Format(time.RFC3339)))
	testenv.Must(b, err)
	public, private, err := ed25519.GenerateKey(nil)
	testenv.Must(b, err)

	tokens, texts := make([]*biscuit.Biscuit, liveChains), make([][]byte, liveChains)
	for i := range tokens {
		builder := biscuit.NewBuilder(private)
		testenv.Must(b, builder.AddBlock(first))
		tokens[i], err = builder.Build()
		testenv.Must(b, err)
		for range 2 {
			block := tokens[i].CreateBlock()
			testenv.Must(b, block.AddBlock(later))
			tokens[i], err = tokens[i].Append(rand.Reader, block.Build())
			testenv.Must(b, err)
		}
		texts[i], err = tokens[i].Serialize()
		testenv.Must(b, err)
	}
	authorize := func(token *biscuit.Biscuit) error {
		// Only NewVerifier lets the time limit be raised from 2 ms, which a busy machine exceeds.
		a, err := biscuit.NewVerifier(token, biscuit.WithWorldOptions(datalog.WithMaxDuration(time.Minute)))
		if err != nil {
			return err
		}
		a.AddAuthorizer(request)
		return a.Authorize()
	}
	return func(i int) error { return authorize(tokens[i%liveChains]) },
		func(i int) error {
			token, err := biscuit.Unmarshal(texts[i%liveChains])
			if err == nil {
				_, err = token.Authorizer(public)
			}
			if err != nil {
				return err
			}
			return authorize(token)
		}
}

const rego = `package qualify

default decision := false

resource := concat("/", [input.resource.type, input.resource.id])

covers(hop) if {
	not hop.revoked
	time.now_ns() < hop.expires
	input.action.name in hop.actions
	resource in hop.resources
	count(input.action.properties.text) <= hop.max_length
}

decision if {
	c := data.hops[input.context.handle]
	c.to == input.subject.id
	b := data.hops[c.parent]
	a := data.hops[b.parent]
	covers(c)
	covers(b)
	covers(a)
	a.principal == "U-21"
	input.action.name == "comment"
	input.resource.type == "record"
}
`

// opaDecider starts the opa on PATH with the same chains in its memory.
func opaDecider(b *testing.B, handles []string) decider {
	var hops []string
	for _, handle := range handles {
		for _, hop := range [][3]string{{handle + "A", "", "A"}, {handle + "B", handle + "A", "B"}, {handle, handle + "B", "C"}} {
			hops = append(hops, fmt.Sprintf(`%q:{"parent":%q,"to":%q,"principal":"U-21","actions":["comment"],"resources":["record/R-210"],"max_length":200,"expires":%d}`,
				hop[0], hop[1], hop[2], time.Now().Add(time.Hour).UnixNano()))
		}
	}
	dir, address := b.TempDir(), freeAddress(b)
	testenv.Write(b, dir, map[string]string{"policy.rego": rego, "data.json": `{"hops":{` + strings.Join(hops, ",") + `}}`})
	startServer(b, address, testenv.Need(b, "opa"), "run", "--server", "--addr", address, "--skip-version-check",
		"--log-level", "error", "--optimize-store-for-read-speed", dir)
	return overHTTP(b, "POST http://"+address+"/v1/data/qualify/decision", "guard", evaluations(handles, `{"input":%s}`), `"result":true`)
}
