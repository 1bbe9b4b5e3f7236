package verdict_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// runnerUp is how far above each step's best token the id of its second best is. That one is 0.1 nats behind, and the
// id after it 3 nats.
const runnerUp = 100

func topsOf(tokens []int32, offset float64) (tops [][]records.Logit) {
	for _, token := range tokens {
		tops = append(tops, []records.Logit{{Token: token, Value: offset}, {Token: token + runnerUp, Value: offset - 0.1}, {Token: token + runnerUp + 1, Value: offset - 3}})
	}
	return tops
}

// heldFixture has one arm, which says just what its reference does, with logits that differ by a constant.
func heldFixture() *fixture {
	f := newFixture(1, "a")
	f.campaign.Rules = records.Rules
	f.campaign.Workloads = append(f.campaign.Workloads, records.Workload{
		Name: records.ReferenceWorkload, Prompts: []records.Prompt{{Text: "p"}}, MaxTokens: fixtureTokens, Repeat: 1, Processes: 1, Top: 10,
	})
	f.campaign.Reference = &records.Reference{
		File: "r.json", Match: records.MatchNearTie, ForeignMeanKL: 1e-2, ForeignMaxKL: 0.25,
		Sayings: []records.Saying{{Count: fixtureTokens, Tokens: counting(), Top: topsOf(counting(), 0)}},
	}
	f.legs = append(f.legs, records.Leg{
		Number: 2, Arm: "a", Workload: records.ReferenceWorkload, Attempt: 1,
		Generations: []records.Generation{{Tokens: counting(), Top: topsOf(counting(), 17), DecodeSeconds: 0.1}},
	})
	return f
}

// feedReference adds the leg in which the arm is given the reference's tokens, and returns its generation.
func (f *fixture) feedReference() *records.Generation {
	g := f.legs[1].Generations[0]
	g.Tokens, g.Forced = slices.Clone(g.Tokens), true
	f.legs = append(f.legs, records.Leg{
		Number: 3, Arm: "a", Workload: records.ReferenceWorkload, Attempt: 1, Follows: records.ReferenceName,
		Forced: [][]int32{counting()}, Generations: []records.Generation{g},
	})
	return &f.legs[2].Generations[0]
}

func (f *fixture) pick(step int, more int32) {
	f.each("a", func(_ *records.Leg, g *records.Generation) { g.Tokens[step] += more })
}

func (f *fixture) againstReference(gate records.Gate) (found records.Check) {
	for _, check := range f.judge().Checks {
		if check.Baseline == records.ReferenceName && check.Gate == gate {
			found = check
		}
	}
	return found
}

func stopEarly(f *fixture) {
	f.each("a", func(_ *records.Leg, g *records.Generation) { g.Tokens, g.FinishReason = g.Tokens[:4], "stop" })
}

func TestAnArmIsHeldToTheReference(t *testing.T) {
	foreign := func(f *fixture) { f.campaign.Reference.Foreign = []string{"a"} }
	drift := func(f *fixture) {
		for _, top := range f.legs[1].Generations[0].Top {
			top[1].Value -= 0.1 // about 0.1² ÷ 8 nats of KL
		}
	}
	for name, c := range map[string]struct {
		change        func(*fixture)
		tokens, drift records.Outcome
		words         string
	}{
		"the same":        {func(*fixture) {}, records.Pass, records.Pass, "identical over 11 tokens of r.json"},
		"a wrong token":   {func(f *fixture) { f.pick(4, runnerUp+1) }, records.Fail, records.Pass, `at step 4 of leg 2`},
		"an unlisted one": {func(f *fixture) { f.pick(4, 7) }, records.Fail, records.Pass, `picks "[21]" where the reference has "[14]"`},
		"only when timed": {func(f *fixture) { f.legs[0].Generations[2].Tokens[9] = 0 }, records.Fail, records.Pass, "step 9 of leg 1"},
		"a tie":           {func(f *fixture) { f.pick(4, runnerUp); f.feedReference() }, records.Pass, records.Pass, "near-tie over 11 tokens"},
		"a tie, not fed":  {func(f *fixture) { f.pick(4, runnerUp) }, records.Unchecked, records.Pass, "over 5 tokens"},
		"behind a tie":    {func(f *fixture) { f.pick(4, runnerUp); f.feedReference().Tokens[8] = 0 }, records.Fail, records.Pass, "step 8 of leg 3"},
		"a tie, forbidden": {func(f *fixture) {
			f.pick(4, runnerUp)
			f.feedReference()
			f.campaign.Reference.Match = records.MatchIdentical
		},
			records.Fail, records.Pass, "near-tie"},
		"a tie by the arm's word alone": {func(f *fixture) { f.pick(4, runnerUp); f.feedReference(); f.campaign.Reference.Sayings[0].Top = nil },
			records.Fail, "", "unexplained"},
		"match: any":           {func(f *fixture) { f.pick(4, 7); f.campaign.Arms[0].Match = records.MatchAny }, records.Unchecked, records.Pass, "match: any"},
		"drift":                {drift, records.Pass, records.Fail, "identical"},
		"drift, elsewhere":     {func(f *fixture) { drift(f); foreign(f) }, records.Pass, records.Pass, "identical"},
		"an early stop":        {stopEarly, records.Fail, records.Pass, "makes 4 tokens"},
		"another engine stops": {func(f *fixture) { stopEarly(f); foreign(f) }, records.Unchecked, records.Pass, "stops after 4"},
		"no leg":               {func(f *fixture) { f.legs = f.legs[:1] }, records.Unchecked, "", "went unanswered"},
	} {
		f := heldFixture()
		c.change(f)
		tokens, drift := f.againstReference(records.GateTokens), f.againstReference(records.GateLogits)
		if tokens.Outcome != c.tokens || drift.Outcome != c.drift {
			t.Errorf("%s: got %+v and %+v, want %s and %q", name, tokens, drift, c.tokens, c.drift)
		}
		testkit.WantText(t, tokens.Detail, c.words)
	}
}

func TestAnEngineThatGivesOnlyTextIsHeldToTheReferencesPieces(t *testing.T) {
	for text, want := range map[string]records.Outcome{
		"a b c d e f g h i j k\n":  records.Pass,
		" a b c dog ran far away":  records.Unchecked, // the runner-up, which is longer than the token that it replaces
		" a b c d x y z":           records.Fail,
		" a b c d e f g h i j cat": records.Fail,
		"":                         records.Fail,
	} {
		f := heldFixture()
		saved := f.campaign.Reference
		saved.Foreign, saved.Pieces = []string{"a"}, map[int32]string{13 + runnerUp: " dog", 20 + runnerUp + 1: " cat"}
		for i, token := range counting() {
			saved.Pieces[token] = " " + string(rune('a'+i))
			saved.Sayings[0].Text += saved.Pieces[token]
		}
		f.each("a", func(_ *records.Leg, g *records.Generation) {
			g.Tokens, g.Top, g.Text, g.TokenCount = nil, nil, &text, fixtureTokens
		})
		if got := f.againstReference(records.GateTokens); got.Outcome != want {
			t.Errorf("%q: got %+v, want %s", text, got, want)
		}
	}
}

func TestNoWrongTokenPassesTheReferenceWhateverEvidenceIsMissing(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		f := heldFixture()
		f.pick(rapid.IntRange(0, fixtureTokens-1).Draw(r, "step"), rapid.SampledFrom([]int32{1, runnerUp + 1}).Draw(r, "wrong"))
		blanks := []func(){
			func() { f.campaign.Reference.Sayings[0].Top = nil },
			func() { f.legs[1].Generations[0].Top = nil },
			func() { f.legs[1].Generations[0].Tokens = nil },
			func() { f.legs[0].Generations = nil },
			func() { f.campaign.Reference.Foreign = []string{"a"} },
		}
		for _, blank := range blanks {
			if rapid.Bool().Draw(r, "blank") {
				blank()
			}
		}
		if got := f.againstReference(records.GateTokens); got.Outcome == records.Pass || got.Outcome == "" {
			r.Fatalf("got %+v", got)
		}
	})
}

func TestAnArmThatReadsAReferencesPromptOtherwiseDrawsAWarning(t *testing.T) {
	for counted, want := range map[int]bool{3: false, 4: true} {
		f := heldFixture()
		f.campaign.Workloads[1].Prompts[0].IDs = []int32{1, 2, 3}
		f.legs[1].Generations[0].PromptTokens = &counted
		if warnings := strings.Join(f.judge().Warnings, "\n"); strings.Contains(warnings, "of the reference, which has 3") != want {
			t.Errorf("with %d tokens the warnings are %q", counted, warnings)
		}
	}
}
