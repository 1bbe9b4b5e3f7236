package verdict_test

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestReplayRules(t *testing.T) {
	for _, c := range []struct {
		name       string
		rule       records.ReplayRule
		cold, warm *int // of 10 steps
		want       records.Outcome
	}{
		{"every step", records.ReplaysRequired, new(10), new(10), records.Pass},
		{"90%, and a cold repeat that captures", records.ReplaysRequired, new(0), new(9), records.Pass},
		{"80%", records.ReplaysRequired, new(10), new(8), records.Fail},
		{"unknown is not enough", records.ReplaysRequired, nil, nil, records.Fail},
		{"none", records.ReplaysForbidden, new(0), new(0), records.Pass},
		{"one, even when cold", records.ReplaysForbidden, new(1), new(0), records.Fail},
		{"unknown is not zero", records.ReplaysForbidden, nil, nil, records.Unchecked},
		{"unknown with no rule", "", nil, nil, records.Unchecked},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(2, "a")
			f.campaign.Arms[0].Replays = c.rule
			f.each("a", func(_ *records.Leg, g *records.Generation) {
				g.Replays = c.warm
				if g.Repeat == 0 {
					g.Replays = c.cold
				}
			})
			v := f.judge()
			wantCheck(t, v, records.GateReplays, c.want)
			if got := v.Arms[0].Replays; (got == nil) != (c.warm == nil) || (got != nil && *got != *c.cold+2**c.warm) {
				t.Errorf("replays a leg: %v", got)
			}
		})
	}
}

func TestAWaiverCoversOneArmAndOneGate(t *testing.T) {
	for waiver, want := range map[records.Waiver]records.Status{
		{Arm: "b", Gate: records.GateReplays}: records.Clean,
		{Arm: "a", Gate: records.GateReplays}: records.Failed,
		{Arm: "b", Gate: records.GateTokens}:  records.Failed,
	} {
		f := newFixture(1, "a", "b")
		f.campaign.Arms[1].Replays, f.campaign.Waivers = records.ReplaysRequired, []records.Waiver{waiver}
		wantStatus(t, f.judge(), want)
		if want == records.Clean {
			wantCheck(t, f.judge(), records.GateReplays, records.Waived)
		}
	}
}

func TestAMissingOrSpoiledLegMakesACampaignIncomplete(t *testing.T) {
	f := newFixture(2, "a", "b")
	f.legs[3].Error, f.legs[3].Generations[1].DecodeSeconds = "it crashed", 1e-6
	v := f.judge()
	wantStatus(t, v, records.Incomplete)
	if len(v.Arms[0].Legs)+len(v.Arms[1].Legs) != 3 {
		t.Errorf("the spoiled leg counts for speed: %+v", v.Arms)
	}
	f.legs = f.legs[:3]
	testkit.WantText(t, wantCheck(t, f.judge(), records.GateLegs, records.Unchecked), "3 of 4")
}

func TestOnlySteadyGrowthIsALeak(t *testing.T) {
	const megabyte = 1 << 20
	for name, c := range map[string]struct {
		at   func(request int) int
		want records.Outcome
	}{
		"flat":                         {func(int) int { return 0 }, records.Pass},
		"warming up":                   {func(i int) int { return min(i, 10) * megabyte }, records.Pass},
		"one pool grows once":          {func(i int) int { return i / 27 * 64 * megabyte }, records.Pass},
		"spikes":                       {func(i int) int { return i % 7 * i * megabyte }, records.Pass},
		"100 kB a request":             {func(i int) int { return i * 100_000 }, records.Fail},
		"the same, in a driver's 2 MB": {func(i int) int { return i * 150_000 &^ (2*megabyte - 1) }, records.Fail},
		"not reported":                 {nil, records.Unchecked},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(1, "a")
			f.campaign.Workloads[0].Memory, f.legs[0].Generations = true, nil
			for i := range 50 {
				g := records.Generation{Repeat: i, Tokens: counting(), DecodeSeconds: 1}
				if c.at != nil {
					g.MemoryBytes = new(int64(500*megabyte + c.at(i)))
				}
				f.legs[0].Generations = append(f.legs[0].Generations, g)
			}
			wantCheck(t, f.judge(), records.GateMemory, c.want)
		})
	}
}

func TestLogitsAreGatedInTheBucketOfTheirPrompt(t *testing.T) {
	for name, c := range map[string]struct {
		kl   []float64
		want records.Outcome
	}{
		"close":      {[]float64{0, 1e-4}, records.Pass},
		"mean":       {[]float64{2e-4, 2e-4}, records.Fail},
		"max":        {append(make([]float64, 999), 0.02), records.Fail},
		"not stated": {nil, records.Unchecked},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(1, "a", "b")
			f.campaign.Mode, f.campaign.Workloads[0].Prompts[0].IDs = records.Compare, make([]int32, 1025)
			f.legs[1].Drifts = []records.Drift{{Baseline: "a", KL: c.kl}}
			v := f.judge()
			wantCheck(t, v, records.GateLogits, c.want)
			if b := v.Comparisons[0].Buckets; b[0].MeanKL != nil || b[1].UpTo != 4096 || b[1].Steps != len(c.kl) {
				t.Errorf("got %+v", b)
			}
		})
	}
}

// Whatever the engines say, a campaign of strict arms is clean exactly when all of them said one thing.
func TestOnlyUnanimousTokensAreClean(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		arms := []string{"a", "b", "c"}[:rapid.IntRange(1, 3).Draw(t, "arms")]
		f, answers := newFixture(2, arms...), map[int32]bool{}
		for _, arm := range arms {
			habit := int32(rapid.IntRange(0, 9).Draw(t, "habit") / 8)
			f.each(arm, func(_ *records.Leg, g *records.Generation) {
				g.Tokens[4] = habit + int32(rapid.IntRange(0, 60).Draw(t, "slip")/60)
				g.DecodeSeconds = rapid.Float64Range(1e-9, 1e6).Draw(t, "seconds")
				answers[g.Tokens[4]] = true
			})
		}
		v := f.judge()
		if (v.Status == records.Clean) != (len(answers) == 1) {
			t.Fatalf("%s with %d different answers", v.Status, len(answers))
		}
		if _, err := json.Marshal(v); err != nil {
			t.Fatalf("the verdict cannot be recorded: %v", err)
		}
	})
}
