package verdict_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/capbench/capbench/records"
)

// healthy is a campaign whose last arm must replay, and does in every step.
func healthy(triples int) *fixture {
	f := newFixture(triples, "a", "b")
	f.campaign.Rules = records.Rules
	f.campaign.Arms[0].Replays, f.campaign.Arms[1].Replays = records.ReplaysForbidden, records.ReplaysExpected
	f.each("b", func(_ *records.Leg, g *records.Generation) { g.Replays = new(fixtureTokens - 1) })
	return f
}

func (f *fixture) entry() *records.Entry {
	return &records.Entry{Campaign: f.campaign, Legs: f.legs, Verdict: new(f.judge())}
}

func (f *fixture) add(leg records.Leg) {
	leg.Number, leg.Workload, leg.Attempt = len(f.legs)+1, "prompts", 1
	f.legs = append(f.legs, leg)
}

// tieAt makes b part from a at a step, and adds the legs in which both were fed a's tokens and gave their logits.
func (f *fixture) tieAt(step int, gap float64) {
	f.campaign.Arms[1].Match = records.MatchNearTie
	f.each("b", func(_ *records.Leg, g *records.Generation) { g.Tokens[step] = 99 })
	for _, arm := range []string{"a", "b"} {
		g := records.Generation{Tokens: counting(), Forced: true, Top: make([][]records.Logit, fixtureTokens)}
		g.Top[step] = []records.Logit{{Token: g.Tokens[step], Value: 1}, {Token: 99, Value: 1 - gap}}
		if arm == "b" {
			g.Tokens[step] = 99
		}
		f.add(records.Leg{Arm: arm, Follows: "a", Forced: [][]int32{counting()}, Generations: []records.Generation{g}})
	}
}

// witness adds the leg in which an arm's graph launches were counted.
func (f *fixture) witness(arm int, whileCold, inTwoWarmRepeats int) {
	f.campaign.Arms[arm].Witness = true
	seen := &records.Witness{Graphs: whileCold + inTwoWarmRepeats, Warm: &records.WarmLaunches{Graphs: inTwoWarmRepeats}, Final: true}
	leg := records.Leg{Arm: f.campaign.Arms[arm].Name, Witness: seen}
	for repeat := range 3 {
		leg.Generations = append(leg.Generations, records.Generation{Repeat: repeat, Tokens: counting()})
	}
	f.add(leg)
}

// drawCampaign returns one with any kind of evidence, and now and then with faults.
func drawCampaign(t *rapid.T) *fixture {
	f := healthy(2)
	sometimes := func(label string) bool { return rapid.IntRange(0, 3).Draw(t, label) == 3 }
	generation := func() *records.Generation {
		return &f.legs[rapid.IntRange(0, 3).Draw(t, "leg")].Generations[rapid.IntRange(0, 2).Draw(t, "repeat")]
	}
	if sometimes("required") {
		f.campaign.Arms[1].Replays = records.ReplaysRequired
	}
	if sometimes("a wrong count") {
		generation().Replays = new(rapid.IntRange(0, fixtureTokens).Draw(t, "replays"))
	}
	if sometimes("a tie") {
		f.tieAt(rapid.IntRange(0, fixtureTokens-1).Draw(t, "step"), rapid.Float64Range(0, 1).Draw(t, "gap"))
	}
	if sometimes("a wrong token") {
		generation().Tokens[rapid.IntRange(0, fixtureTokens-1).Draw(t, "step")]++
	}
	if sometimes("totals") {
		alone := rapid.Bool().Draw(t, "alone")
		for i := range f.legs[:4] {
			total := 0
			for k := range f.legs[i].Generations {
				total += *f.legs[i].Generations[k].Replays
				if alone {
					f.legs[i].Generations[k].Replays = nil
				}
			}
			f.legs[i].Replays = &total
		}
	}
	if sometimes("a witness") {
		f.witness(rapid.IntRange(0, 1).Draw(t, "arm"), rapid.SampledFrom([]int{0, 10}).Draw(t, "cold"), rapid.SampledFrom([]int{0, 9, 20}).Draw(t, "warm"))
	}
	if sometimes("logits") && f.campaign.Arms[1].Match != records.MatchNearTie { // or the top logits would stand in
		f.campaign.Mode, f.campaign.Workloads[0].Logits = records.Compare, true
		f.legs[1].Drifts = []records.Drift{{Baseline: "a", KL: []float64{rapid.SampledFrom([]float64{0, 1}).Draw(t, "KL")}}}
	}
	return f
}

// blanks has each way to take evidence out of a leg and one of its generations.
var blanks = []func(*records.Leg, *records.Generation){
	func(_ *records.Leg, g *records.Generation) { g.Replays = nil },
	func(leg *records.Leg, _ *records.Generation) { leg.Replays = nil },
	func(_ *records.Leg, g *records.Generation) { g.Tokens = nil },
	func(_ *records.Leg, g *records.Generation) { g.Tokens, g.Text = nil, new("") },
	func(_ *records.Leg, g *records.Generation) { g.Tokens, g.OutputOmitted = nil, true },
	func(_ *records.Leg, g *records.Generation) { g.Top = nil },
	func(leg *records.Leg, _ *records.Generation) { leg.Drifts = nil },
	func(leg *records.Leg, _ *records.Generation) {
		if leg.Witness != nil {
			leg.Witness = &records.Witness{Unknown: "blanked", Final: true}
		}
	},
}

func TestLessEvidenceNeverProvesMore(t *testing.T) {
	proven := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		f := drawCampaign(t)
		before := f.entry()
		proven[before.Answers().Replay == records.AnswerProven && before.Answers().Tokens == records.AnswerProven]++
		// Every single blank is tried, from a copy of its leg.
		for i, whole := range slices.Clone(f.legs) {
			for k := range whole.Generations {
				for kind, blank := range blanks {
					f.legs[i].Generations = slices.Clone(whole.Generations)
					blank(&f.legs[i], &f.legs[i].Generations[k])
					wantNoMoreProven(t, before, f.entry(), i, k, kind)
					f.legs[i] = whole
				}
			}
		}
		// And then many at once, unless one whole source of counts could be gone and another rightly stand in.
		if f.legs[len(f.legs)-1].Witness != nil || f.legs[0].Replays != nil && f.legs[0].Generations[0].Replays != nil {
			return
		}
		for range rapid.IntRange(2, 8).Draw(t, "blanks") {
			leg := &f.legs[rapid.IntRange(0, len(f.legs)-1).Draw(t, "leg")]
			rapid.SampledFrom(blanks).Draw(t, "blank")(leg, &leg.Generations[rapid.IntRange(0, len(leg.Generations)-1).Draw(t, "generation")])
		}
		wantNoMoreProven(t, before, f.entry())
	})
	if !t.Failed() && (proven[true] == 0 || proven[false] == 0) {
		t.Errorf("the campaigns were all of one kind: %v", proven)
	}
}

func wantNoMoreProven(t *rapid.T, before, after *records.Entry, where ...int) {
	was, is := before.Answers(), after.Answers()
	logitsPass := func(e *records.Entry) bool {
		return slices.ContainsFunc(e.Checks(records.GateLogits), func(c records.Check) bool { return c.Outcome == records.Pass })
	}
	if is.Replay == records.AnswerProven && was.Replay != is.Replay || is.Tokens == records.AnswerProven && was.Tokens != is.Tokens || logitsPass(after) && !logitsPass(before) {
		t.Fatalf("blanking %v turns %v into %v:\n%+v\n%+v", where, was, is, before.Verdict.Checks, after.Verdict.Checks)
	}
}

func TestDroppingALegOrAGenerationNeverGivesClean(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawCampaign(t)
		all := f.legs
		for i := range all {
			f.legs = slices.Delete(slices.Clone(all), i, i+1)
			if v := f.judge(); v.Status == records.Clean {
				t.Fatalf("clean without leg %d of %d: %+v", i+1, len(all), v.Checks)
			}
		}
		f.legs = all
		leg := &f.legs[rapid.IntRange(0, 3).Draw(t, "leg")]
		leg.Generations = leg.Generations[:2]
		if v := f.judge(); v.Status == records.Clean {
			t.Fatalf("clean without a generation of leg %d: %+v", leg.Number, v.Checks)
		}
	})
}

func TestTheHeadlineIsTheSameWhereverTheArmsStand(t *testing.T) {
	seconds := map[string]float64{"eager": 0.1, "staged": 0.2, "graph": 0.05}
	for _, arms := range [][]string{{"eager", "staged", "graph"}, {"eager", "graph", "staged"}, {"graph", "eager", "staged"}} {
		f := newFixture(2, arms...)
		f.campaign.Rules = records.Rules
		f.campaign.Arms[slices.Index(arms, "graph")].Replays = records.ReplaysRequired
		for _, arm := range arms {
			f.each(arm, func(_ *records.Leg, g *records.Generation) { g.DecodeSeconds = seconds[arm] })
		}
		f.each("graph", func(_ *records.Leg, g *records.Generation) { g.Replays = new(fixtureTokens - 1) })
		e := f.entry()
		want := records.Answers{Speed: records.Faster, Replay: records.AnswerProven, Tokens: records.AnswerProven}
		if h := e.Headline(); e.Answers() != want || h.Arm != "graph" || h.Baseline != "eager" || *h.Low < 1.999 || *h.High > 2.001 {
			t.Errorf("%v: %v, %+v", arms, e.Answers(), h)
		}
	}
}

func TestACampaignKeepsTheRulesThatItRanUnder(t *testing.T) {
	f := healthy(2)
	f.each("b", func(leg *records.Leg, g *records.Generation) { leg.Replays, g.Replays = new(20), nil })
	for rules, want := range map[int]records.Answer{0: records.AnswerProven, records.Rules: records.AnswerUnchecked} {
		f.campaign.Rules = rules
		if got := f.entry().Answers().Replay; got != want {
			t.Errorf("under rules %d, replay is %s", rules, got)
		}
	}
}
