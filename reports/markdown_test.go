package reports_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

const githubLimit = 65_536

func wantItToFit(t *testing.T, text string) {
	t.Helper()
	if len(text) > githubLimit {
		t.Errorf("it has %d bytes", len(text))
	}
	if opened, closed := strings.Count(text, "<details>"), strings.Count(text, "</details>"); opened != closed || strings.Count(text, "\n```")%2 != 0 {
		t.Errorf("it was cut inside a block: %d folds open, and %d close", opened, closed)
	}
}

func TestMarkdownOpensWithTheAnswersAndFoldsTheRest(t *testing.T) {
	open, _, _ := strings.Cut(export(t, "md", clean()), "<details>")
	testkit.WantText(t, open, "**Speed:** faster", "**Replay:** proven", "**Tokens:** proven")
	if strings.Count(open, "\n") > 6 {
		t.Errorf("more is unfolded:\n%s", open)
	}
	open, _, _ = strings.Cut(export(t, "md", failed()), "<details>")
	testkit.WantText(t, open, "**Failed:**", "parts from default at step 9")
}

func TestMarkdownAlwaysFitsInAComment(t *testing.T) {
	long := strings.Repeat("*語 ", 2000)
	for name, grow := range map[string]func(e *records.Entry){
		"prompts": func(e *records.Entry) {
			e.Campaign.Workloads[0].Prompts = slices.Repeat([]records.Prompt{{Text: long}}, 1000)
		},
		"legs":     func(e *records.Entry) { e.Legs = slices.Repeat(e.Legs, 500) },
		"warnings": func(e *records.Entry) { e.Verdict.Warnings = slices.Repeat([]string{long}, 300) },
		"command":  func(e *records.Entry) { e.Campaign.Command = slices.Repeat([]string{long}, 50) },
		"name":     func(e *records.Entry) { e.Campaign.Name = strings.Repeat(long, 10) },
		"pairs":    func(e *records.Entry) { e.Verdict.Comparisons = slices.Repeat(e.Verdict.Comparisons, 700) },
	} {
		t.Run(name, func(t *testing.T) {
			e := failed()
			grow(e)
			text := export(t, "md", e)
			wantItToFit(t, text)
			testkit.WantText(t, text, "**Speed:**", "**Replay:**", "**Tokens:**", "Figures")
		})
	}
	t.Run("campaigns", func(t *testing.T) {
		text := export(t, "md", append([]*records.Entry{failed()}, nightly(1, 999, upTo(300)...)...)...)
		wantItToFit(t, text)
		testkit.WantText(t, text, "301 campaigns: 300 clean, 1 failed", "divergent at step 9", "Left out to fit")
	})
	t.Run("ladder", func(t *testing.T) {
		var ladder records.Ladder
		for i := range 300 {
			ladder.Cells = append(ladder.Cells, records.Cell{Model: fmt.Sprint(i), Host: "box", Status: records.CellFail, Detail: fmt.Sprint(i, long[:500])})
		}
		var text bytes.Buffer
		testkit.Must(t, reports.LadderMarkdown(&text, &ladder))
		wantItToFit(t, text.String())
		testkit.WantText(t, text.String(), "300 FAIL")
	})
}
