package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/internal/verdict"
)

func mergeShards(t testing.TB, args ...string) outcome {
	t.Helper()
	output := filepath.Join(testenv.Dir(t), "merged")
	o := qualify(t, "/", append([]string{"merge", "--output-dir", output}, args...)...)
	o.dir = output
	return o
}

func TestMerge(t *testing.T) {
	t.Parallel()
	dir := project(t, reports, junitPasses, "needs: [good], "+passingCheck,
		scriptCheck("b", "inputs: [data], artifacts: [b]", "echo b | tee $OUT/b >$OUT/undeclared"),
		scriptCheck("c", "inputs: [data], exit_code_only: true", `test -z "$FAIL"`)+", pass_env: [FAIL]")
	shell(t, dir, "echo 1 >data")
	key, signers := signingKey(t)
	// Each shard has a checkout of its own, as on a runner.
	shard := func(part, script string, args ...string) string {
		clone := copyFolder(t, dir)
		shell(t, clone, script)
		return runManifest(t, clone, append(args, "--shard", part)...).dir
	}
	one, two, three := shard("1/3", "", "--sign-key", key), shard("2/3", ""), shard("3/3", "")

	whole := mergeShards(t, three, one, two, "--sign-key", key).exits(0, "merged from 3 shards", "4 checks passed")
	qualify(t, "/", "verify", whole.dir, "--signers", signers, "--current").exits(0)
	if n := len(whole.receipt().Undeclared); n != 2 {
		t.Errorf("%d undeclared files were kept", n)
	}
	qualify(t, "/", "diff", whole.dir, runManifest(t, dir).dir).exits(0, "no differences")
	runManifest(t, filepath.Dir(string(whole.receipt().ManifestPath)), "--rerun", whole.dir).exits(0).carried("good", "ok")

	partial := mergeShards(t, one, three).exits(3, "not_qualified", "2/3")
	partial.check("b", verdict.NotSelected)
	qualify(t, "/", "verify", partial.dir).exits(3, "intact")
	qualify(t, "/", "verify", mergeShards(t, one, two, shard("3/3", "", "FAIL=1")).exits(1).dir).exits(1, "intact")

	mergeShards(t, one, two, three, "--signers", signers).refused("is not signed")
	mergeShards(t, one, two, three, two).refused("overlaps")
	mergeShards(t, runManifest(t, dir).dir, runManifest(t, dir, "--only", "b").dir).refused("both ran b")
	mergeShards(t, one, shard("2/2", "")).refused("divided in another way")
	mergeShards(t, partial.dir, two).refused("is itself merged")
	mergeShards(t, one, two, shard("3/3", "git commit -q --allow-empty -m next")).refused("revision")
	mergeShards(t, one, two, shard("3/3", "echo '#' >>qualify.yaml")).refused("the manifest differs")
	mergeShards(t, one, two, shard("3/3", "echo 2 >data")).refused("the input data differs")
	mergeShards(t, one, two, forge(t, three, func(r *receipt.Receipt) { r.HarnessSHA256 = r.ManifestSHA256 }, nil)).refused("the qualify program differs")
	mergeShards(t, one, two, dir+"/absent").refused("absent")
	qualify(t, "/", "merge", "-o", whole.dir, one, two, three).exits(2, "new folder")
	qualify(t, "/", "merge", "-o", one+"/in", one, two, three).exits(2, "is inside the receipt")
	qualify(t, "/", "verify", whole.dir).exits(0)
	shell(t, two, "echo >>b")
	mergeShards(t, one, two, three).refused("was altered")
}

func TestMergeComparesWhatInputFoldersHold(t *testing.T) {
	t.Parallel()
	dir := project(t, nil, scriptCheck("a", "inputs: [data], exit_code_only: true", "true"), scriptCheck("b", "inputs: [data/sub], exit_code_only: true", "true"))
	shell(t, dir, "mkdir -p data/sub && touch data/top data/sub/one")
	first := runManifest(t, dir, "--shard", "1/2").dir
	mergeShards(t, first, runManifest(t, copyFolder(t, dir), "--shard", "2/2").dir).exits(0)
	shell(t, dir, "touch data/sub/two")
	mergeShards(t, first, runManifest(t, dir, "--shard", "2/2").dir).refused("its inputs lack data/sub/two")
}

func TestMergeNeedsShardsThatHadNoCheck(t *testing.T) {
	t.Parallel()
	dir := project(t, nil, passingCheck)
	var shards []string
	for i := range 2 {
		shards = append(shards, runManifest(t, dir, "--shard", fmt.Sprint(i+1, "/2")).dir)
	}
	mergeShards(t, shards[0]).refused("2/2 is missing")
	qualify(t, "/", "verify", mergeShards(t, shards...).exits(0).dir).exits(0)
}

func TestMergeKeepsAFailedIntegrity(t *testing.T) {
	t.Parallel()
	dir := project(t, nil, scriptCheck("first", "artifacts: [a]", "touch $OUT/a"), scriptCheck("spoils", "needs: [first], exit_code_only: true", "rm $OUT/a"))
	manifest := testenv.Read(t, dir, "qualify.yaml")
	// A larger group goes to the first shard, whose record the merged one starts from.
	for _, check := range []string{"id: a", "id: b, needs: [a]", "id: c, needs: [a]"} {
		manifest += "  - {" + check + `, argv: ["true"], exit_code_only: true}` + "\n"
	}
	testenv.Write(t, dir, map[string]string{"qualify.yaml": manifest})
	merged := mergeShards(t, runManifest(t, dir, "--shard", "1/2").exits(0).dir, runManifest(t, dir, "--shard", "2/2").exits(1).dir)
	qualify(t, "/", "verify", merged.exits(1, "INTEGRITY FAILED").dir).exits(1, "intact")
}
