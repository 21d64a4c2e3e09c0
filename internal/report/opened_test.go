package report

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/qualify/qualify/internal/receipt"
)

func TestFoldersCountEachFileOnce(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		var files receipt.SourceFiles
		opened := map[string]bool{}
		folder := rapid.SliceOfN(rapid.SampledFrom(strings.Fields("a a a a a a a a a a b c d e f g h i j k l m n o p q r s t u v")), 0, 3)
		for i := range rapid.IntRange(0, 200).Draw(t, "files") {
			name := strings.Join(append(folder.Draw(t, "folder"), fmt.Sprint(i)), "/")
			files = append(files, receipt.SourceFile{Name: name})
			if i%3 == 0 {
				opened[name] = true
			}
		}
		var total share
		rows := byFolder(files, opened)
		for _, row := range rows {
			total.Pinned += row.Pinned
			total.Opened += row.Opened
		}
		if total.Pinned != len(files) || total.Opened != len(opened) || len(rows) > 21 {
			t.Fatalf("%v of %d files, %d opened", rows, len(files), len(opened))
		}
	})
}

func TestAReportPastTheLimitIsCounted(t *testing.T) {
	report := &receipt.JUnit{Tests: receipt.Tests{Tests: 9, Passed: 5, Skipped: 4, SkipReasons: []receipt.SkipReason{{Reason: "slow", Count: 3}}}}
	report.Size = maxReportsRead + 1
	var got []string
	for _, g := range slices.Concat(worstOutcomeFirst(testGroups(&receipt.Receipt{Checks: []receipt.Check{{JUnit: report}}}, ""))...) {
		got = append(got, fmt.Sprint(g.Unlisted, " ", g.Outcome, " ", g.Reason))
	}
	if text := strings.Join(got, "; "); text != "3 skipped slow; 1 skipped other reasons; 5 passed " {
		t.Error(text)
	}
}
