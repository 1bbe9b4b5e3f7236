package verdict_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// untimed adds a workload of requests that run alone, and gives each of b's the counts that count sets.
func (f *fixture) untimed(name string, requests, tokens int, count func(request int, g *records.Generation)) {
	w := records.Workload{Name: name, Prompts: make([]records.Prompt, requests), MaxTokens: tokens, Repeat: 1, Processes: 1}
	f.campaign.Workloads = append(f.campaign.Workloads, w)
	for _, arm := range []string{"a", "b"} {
		leg := records.Leg{Number: len(f.legs) + 1, Arm: arm, Workload: name, Attempt: 1}
		for request := range requests {
			g := records.Generation{Prompt: request, Replays: new(0)}
			for token := range int32(tokens) {
				g.Tokens = append(g.Tokens, token)
			}
			if arm == "b" {
				g.Replays = new(tokens - 1)
				count(request, &g)
			}
			leg.Generations = append(leg.Generations, g)
		}
		f.legs = append(f.legs, leg)
	}
}

func TestTheWitnessHoldsEachRequestOfTheBatteryToReplay(t *testing.T) {
	for launches, want := range map[int]records.Status{96: records.Clean, 40: records.Failed} {
		f := healthy(2)
		f.witness(1, 10, 20)
		f.untimed("long", 3, 101, func(request int, g *records.Generation) {
			g.Replays, g.WaveReplays = nil, new([]int{0, 100, launches}[request])
		})
		wantStatus(t, f.judge(), want)
	}
}

func TestCapturesAtStartUpAreNotCapturesThatRecur(t *testing.T) {
	const atStart = 200
	for more, want := range map[int]records.Status{2: records.Clean, 250: records.Failed} {
		f := healthy(2)
		f.untimed("short", 1, 8, func(_ int, g *records.Generation) { g.Captures = new(atStart) })
		f.untimed("long", 1, 512, func(_ int, g *records.Generation) { g.Captures = new(atStart + more) })
		wantStatus(t, f.judge(), want)
	}
	f := healthy(2)
	f.each("b", func(_ *records.Leg, g *records.Generation) { g.Captures = new(fixtureTokens - 1) })
	testkit.WantText(t, wantCheck(t, f.judge(), records.GateReplays, records.Fail), "it keeps capturing")
}

// llama.cpp has two graphs to a step, and captures both again when a context crosses a multiple of 256.
func TestEachPieceOfAStepMayBeCaptured(t *testing.T) {
	const pieces, steps = 2, 7
	for captures, want := range map[int]records.Status{2 * pieces: records.Clean, steps * pieces: records.Failed} {
		f := healthy(2)
		f.untimed("short", 3, steps+1, func(request int, g *records.Generation) {
			g.Replays, g.Captures = new(steps*pieces), new(pieces)
			if request == 2 {
				g.Captures = &captures
			}
		})
		wantStatus(t, f.judge(), want)
	}
}

func TestACounterThatIsPublishedNowAndThenIsNotTakenForPiecewiseGraphs(t *testing.T) {
	for name, c := range map[string]struct {
		counts []int // for 15 steps each
		want   records.Status
	}{
		"every 40 steps":          {[]int{0, 0, 40, 0, 0, 40, 0}, records.Clean},
		"every 40, and then none": {[]int{0, 0, 40, 0, 0, 0, 0, 0, 0, 0}, records.Failed},
		"piecewise":               {[]int{435, 435, 435}, records.Clean},
		"piecewise, then eager":   {[]int{435, 435, 0}, records.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			f, total := healthy(2), 0
			f.untimed("requests", len(c.counts), 16, func(request int, g *records.Generation) {
				g.Replays = &c.counts[request]
				total += c.counts[request]
			})
			leg := &f.legs[len(f.legs)-1]
			leg.Replays, leg.WarmupReplays = &total, new(0)
			wantStatus(t, f.judge(), c.want)
		})
	}
}

func TestAnEnginesOtherCountsAreHeldToItsRuleToo(t *testing.T) {
	for _, c := range []struct {
		arm    string
		change func(*records.Generation)
		want   records.Answer
	}{
		{"b", func(g *records.Generation) { g.DecodeCounts = records.Counts{records.Graphs: fixtureTokens - 1} }, records.AnswerProven},
		{"b", func(g *records.Generation) { g.DecodeCounts = records.Counts{records.Graphs: 0} }, records.AnswerFailed},
		{"b", func(g *records.Generation) { g.Buckets = []records.BatchBucket{{Rows: 1, Steps: 10}} }, records.AnswerFailed},
		{"a", func(g *records.Generation) { g.DecodeCounts = records.Counts{records.Graphs: 1} }, records.AnswerFailed},
		{"b", func(g *records.Generation) { g.Replays = new(1 << 30) }, records.AnswerUnchecked},
	} {
		f := healthy(2)
		f.each(c.arm, func(_ *records.Leg, g *records.Generation) { c.change(g) })
		if e := f.entry(); e.Answers().Replay != c.want {
			t.Errorf("want %s, got %+v", c.want, e.Verdict.Checks)
		}
	}
}

func TestAnArmThatReplaysOnlyAloneIsUncheckedInItsOwnBatches(t *testing.T) {
	f := healthy(2)
	f.campaign.Workloads[0].Concurrency = 2
	f.each("b", func(_ *records.Leg, g *records.Generation) { g.Replays = new(0) })
	wantStatus(t, f.judge(), records.Failed)

	f.untimed("alone", 2, 16, func(int, *records.Generation) {})
	if e := f.entry(); e.Status() != records.Clean || !strings.Contains(wantCheck(t, *e.Verdict, records.GateReplays, records.Unchecked), "it replays alone") {
		t.Errorf("got %+v", e.Verdict.Checks)
	}
	f.campaign.Arms[1].Replays = records.ReplaysRequired
	wantStatus(t, f.judge(), records.Failed)
}

func TestALongAnswerIsHeldToAsManyGraphsAStepAsShortOnes(t *testing.T) {
	for name, c := range map[string]struct {
		prefill, aStep, replayed int // launches, and how many of 511 steps had them
		want                     records.Status
	}{
		"two pieces":                      {0, 2, 508, records.Clean},
		"two pieces, for half the answer": {0, 2, 256, records.Failed},
		"many pieces, which stop":         {29, 29, 128, records.Failed},
		"pieces only in the prefill":      {29, 1, 511, records.Clean},
	} {
		t.Run(name, func(t *testing.T) {
			f := healthy(2)
			for _, steps := range []int{7, 15, 511} {
				f.untimed(fmt.Sprint("steps-", steps), 2, steps+1, func(_ int, g *records.Generation) {
					g.Replays = new(c.prefill + c.aStep*min(steps, c.replayed))
				})
			}
			wantStatus(t, f.judge(), c.want)
		})
	}
}

func TestARequestOfTheBatteryMayCaptureASecondGraph(t *testing.T) {
	for replays, want := range map[int]records.Status{11: records.Clean, 10: records.Failed} {
		f := healthy(2)
		f.untimed("edges", 2, 16, func(request int, g *records.Generation) { g.Replays = new([]int{13, replays}[request]) })
		wantStatus(t, f.judge(), want)
	}
}

func TestATokenJustPastTheLimitIsUncheckedOnlyInAnEngineWithWideTies(t *testing.T) {
	for _, c := range []struct {
		gaps [2]float64 // of the one token that strays, in each of two answers
		want records.Answer
	}{
		{[2]float64{0.1, 0.4}, records.AnswerProven},
		{[2]float64{0.4, 0.7}, records.AnswerUnchecked},
		{[2]float64{0.1, 0.7}, records.AnswerFailed},
		{[2]float64{0.4, 1.5}, records.AnswerFailed},
	} {
		f := healthy(2)
		f.campaign.Workloads[0].Concurrency = 2
		f.campaign.Arms[0].MatchUnderLoad, f.campaign.Arms[1].MatchUnderLoad = records.MatchNearTie, records.MatchNearTie
		audit := records.Leg{Arm: "a", Audits: []int{0, 0, 0}, Forced: [][]int32{counting()}}
		top := make([][]records.Logit, fixtureTokens)
		audit.Generations = []records.Generation{{Tokens: counting(), Forced: true, Top: top}}
		for i, gap := range c.gaps {
			answer, step := f.legs[1].Generations[i].Tokens, 3+i
			top[step] = []records.Logit{{Token: answer[step], Value: 0}, {Token: 99, Value: -gap}}
			answer[step] = 99
			audit.Forced = append(audit.Forced, answer)
			audit.Generations = append(audit.Generations, records.Generation{Prompt: i + 1, Tokens: counting(), Forced: true, Top: top})
		}
		f.add(audit)
		if e := f.entry(); e.Answers().Tokens != c.want {
			t.Errorf("%v: want %s, got %+v", c.gaps, c.want, e.Verdict.Checks)
		}
	}
}
