package reports_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func crashed() *records.Entry {
	e := campaign(12, "seeded:small", 500, 400, 1000)
	e.Verdict.Status, e.Legs = records.Incomplete, e.Legs[:5]
	e.Legs[4].Error, e.Legs[4].LastLines = "the engine ended with exit status 3", []string{"loading", "CUDA error: out of memory"}
	return e
}

func TestAFailedCampaignsRatioNeverLooksLikeAnother(t *testing.T) {
	testkit.WantText(t, reports.List([]*records.Entry{failed()}).String(), "2.178, not to be used")
	testkit.WantText(t, export(t, "txt", failed(), clean()), "2.18 (FAILED)", "2.00 (1.96–2.04)")
	testkit.WantText(t, export(t, "md", failed()), "| ~~2.178~~ |")
	testkit.WantText(t, shown(t, "html", failed()), "Figures (FAILED)", "<s>2.178</s>")
	if picture := export(t, "svg", failed()); !regexp.MustCompile(`class="struck end"[^>]*>2.178×`).MatchString(picture) {
		t.Errorf("the picture does not strike the ratio out:\n%s", picture)
	}
}

func TestAFailureComesWithItsEvidenceBeforeAnyFigure(t *testing.T) {
	for _, format := range []string{"txt", "md", "html"} {
		for evidence, e := range map[string]*records.Entry{"parts from default at step 9": failed(), "CUDA error: out of memory": crashed()} {
			before, _, _ := strings.Cut(shown(t, format, e), "slowest leg")
			testkit.WantText(t, before, evidence)
		}
	}
}

func TestAPictureHasTheEvidenceOfAFailureToo(t *testing.T) {
	e := failed()
	e.Verdict.Checks[2].Detail = "divergent"
	testkit.WantText(t, export(t, "svg", e), "captured differs from default at step 9")
	testkit.WantText(t, export(t, "svg", crashed()), ">CUDA error: out of memory<")
}

func TestTheDemandedMatchIsNotShownAsIfItHeld(t *testing.T) {
	e := failed()
	e.Verdict.Checks[2].Detail += " (match: identical)"
	for _, format := range []string{"txt", "md", "html", "svg", "csv"} {
		if text := shown(t, format, e); strings.Contains(text, "(match: identical)") || !strings.Contains(text, "must not differ") {
			t.Errorf("in %s:\n%s", format, text)
		}
	}
}

func TestACleanPictureSaysThatReplayWasProven(t *testing.T) {
	testkit.WantText(t, export(t, "svg", clean()), "Replay: proven", "Replays a leg: default 0, opt-out 0, captured 315")
	testkit.WantText(t, shown(t, "html", clean()), "Replay</dt><dd>proven")
}

func TestLongNamesThatStartAlikeKeepTheirOwnLabels(t *testing.T) {
	const start = "llama-server-with-flash-attention-and-"
	e, names := clean(), map[string]string{"default": start + "graphs-off-and-more-words", "opt-out": start + "graphs-on-and-more-words", "captured": start}
	for i := range e.Verdict.Arms {
		c := &e.Verdict.Comparisons[i]
		e.Verdict.Arms[i].Name, c.Arm, c.Baseline = names[e.Verdict.Arms[i].Name], names[c.Arm], names[c.Baseline]
	}
	for format, label := range map[string]string{"svg": `font-size="14">(llama[^<]*)<`, "html": `"(llama[^":÷]*…[^":÷]*): [\d.]+ tok/s`} {
		var labels []string
		for _, found := range regexp.MustCompile(label).FindAllStringSubmatch(shown(t, format, e), -1) {
			labels = append(labels, found[1])
		}
		testkit.WantText(t, strings.Join(labels, " "), "off", "-on")
		if len(slices.Compact(labels)) != 3 {
			t.Errorf("%s has the labels %q", format, labels)
		}
	}
}
