package run

import (
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/testenv"
)

func TestLogKeepsItsStartAndEnd(t *testing.T) {
	dir, logs := t.TempDir(), 0
	rapid.Check(t, func(rt *rapid.T) {
		logs++
		log, err := createLog(dir, fmt.Sprint(logs))
		testenv.Must(t, err)
		log.keep = rapid.Int64Range(1, 12).Draw(rt, "keep")
		var all string
		for _, part := range rapid.SliceOf(rapid.StringMatching("[a-z]{0,30}")).Draw(rt, "writes") {
			_, _ = log.Write([]byte(part))
			all += part
		}
		want, keep := all, int(log.keep)
		if len(all) > 2*keep {
			want = all[:keep] + all[len(all)-keep:]
		}
		record, err := log.finish()
		if got := testenv.Read(t, dir, log.name); err != nil || got != want || record.Sum != digest.Bytes([]byte(want)) || int(record.OmittedBytes) != len(all)-len(want) {
			rt.Fatalf("kept %q of %q as %+v: %v", got, all, record, err)
		}
	})
	if files, _ := os.ReadDir(dir); len(files) != logs {
		t.Errorf("%d logs left %d files", logs, len(files))
	}
}
