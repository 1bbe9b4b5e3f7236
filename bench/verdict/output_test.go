package verdict_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func tokens(a records.Answers) records.Answer { return a.Tokens }

func TestOutputThatProvesLittleIsUnchecked(t *testing.T) {
	for _, c := range []struct {
		ids  []int32
		text string
		want records.Answer
	}{
		{append([]int32{17}, make([]int32, 10)...), "", records.AnswerUnchecked},
		{slices.Repeat([]int32{4, 5}, 8), "", records.AnswerUnchecked},
		{[]int32{2}, "", records.AnswerUnchecked},
		{nil, "!!!!!!!!!!!", records.AnswerUnchecked},
		{nil, "p", records.AnswerUnchecked}, // the prompt alone
		{nil, " \n ", records.AnswerUnchecked},
		{nil, "Paris" + strings.Repeat(" the", 10), records.AnswerUnchecked},
		{nil, strings.Repeat("\uFFFD", 11), records.AnswerUnchecked},
		{[]int32{1, 2, 1, 2, 3, 1, 2, 1}, "", records.AnswerProven},
		{nil, "巴黎是法国的首都", records.AnswerProven},
	} {
		f := healthy(1)
		for _, arm := range []string{"a", "b"} {
			f.each(arm, func(_ *records.Leg, g *records.Generation) { g.Tokens, g.Text = c.ids, &c.text })
		}
		wantAnswer(t, f, tokens, c.want, map[records.Answer]string{records.AnswerUnchecked: "prove little"}[c.want])
	}
}

func TestEqualIDsWithOtherTextAreUnchecked(t *testing.T) {
	f := healthy(1)
	for arm, text := range map[string]string{"a": "Paris is big", "b": "Lyon is small"} {
		f.each(arm, func(_ *records.Leg, g *records.Generation) { g.Text = &text })
	}
	wantAnswer(t, f, tokens, records.AnswerUnchecked, "their text does not")
}

func TestAFullContextIsNamedAndExcusesOnlyWhatItCut(t *testing.T) {
	for name, c := range map[string]struct {
		prompt int
		kept   map[string]int // tokens before the context was full
		wrong  bool
		want   records.Answer
		says   string
	}{
		"both are cut":                 {5, map[string]int{"a": 6, "b": 4}, false, records.AnswerUnchecked, "the context was full in 6 generations"},
		"both refuse":                  {5, map[string]int{"a": 0, "b": 0}, false, records.AnswerUnchecked, "refused the request"},
		"one is cut, at length":        {2000, map[string]int{"b": 4}, false, records.AnswerUnchecked, "stopped at 4 of 11"},
		"one stops in a short request": {5, map[string]int{"b": 4}, false, records.AnswerFailed, "divergent"},
		"they part before the cut":     {5, map[string]int{"a": 6, "b": 6}, true, records.AnswerFailed, "unexplained"},
	} {
		t.Run(name, func(t *testing.T) {
			f := healthy(1)
			f.campaign.Workloads[0].Prompts[0] = records.Prompt{Length: c.prompt}
			for arm, kept := range c.kept {
				f.each(arm, func(_ *records.Leg, g *records.Generation) {
					if c.wrong && arm == "b" {
						g.Tokens[2]++
					}
					g.Tokens, g.FinishReason = g.Tokens[:kept], records.FullContext
				})
			}
			wantAnswer(t, f, tokens, c.want, c.says)
		})
	}
}

func TestLogitsThatCoverOnlySomePromptsAreUnchecked(t *testing.T) {
	f := healthy(1)
	w := &f.campaign.Workloads[0]
	f.campaign.Mode, w.Logits, w.Repeat, w.Prompts = records.Compare, true, 1, []records.Prompt{{Text: "p"}, {Text: "q"}, {Text: "r"}}
	for _, arm := range []string{"a", "b"} {
		f.each(arm, func(_ *records.Leg, g *records.Generation) { g.Repeat, g.Prompt = 0, g.Repeat })
	}
	f.legs[1].Drifts = []records.Drift{{Baseline: "a", KL: []float64{0}}}
	testkit.WantText(t, wantCheck(t, f.judge(), records.GateLogits, records.Unchecked), "for 2 prompts")
}
