package verdict_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// lengthen gives every generation so many tokens.
func (f *fixture) lengthen(tokens int) {
	f.campaign.Workloads[0].MaxTokens = tokens
	for _, arm := range f.campaign.Arms {
		f.each(arm.Name, func(_ *records.Leg, g *records.Generation) {
			g.Tokens = make([]int32, tokens)
			for i := range g.Tokens {
				g.Tokens[i] = int32(i)
			}
		})
	}
}

func wantAnswer(t *testing.T, f *fixture, got func(records.Answers) records.Answer, want records.Answer, says string) {
	t.Helper()
	e := f.entry()
	if got(e.Answers()) != want {
		t.Errorf("the answers are %v, want %s: %+v", e.Answers(), want, e.Verdict.Checks)
	}
	testkit.WantText(t, fmt.Sprint(e.Verdict.Checks, e.Verdict.Warnings, e.Verdict.Arms[1].Details), says)
}

func replay(a records.Answers) records.Answer { return a.Replay }

func TestWhatACountOfReplaysProves(t *testing.T) {
	const proven, failed, unchecked = records.AnswerProven, records.AnswerFailed, records.AnswerUnchecked
	for name, c := range map[string]struct {
		steps, replays, passes, events int
		want                           records.Answer
		says                           string
	}{
		"an eager step and a capture":      {15, 13, 0, 0, proven, "26 replays for 30 steps"},
		"one eager step of few":            {3, 2, 0, 0, proven, ""},
		"two eager steps of few":           {3, 1, 0, 0, unchecked, "too short to tell"},
		"three eager steps":                {15, 12, 0, 0, failed, "under the 90%"},
		"just under the share":             {63, 56, 0, 0, failed, "56 replays for 63 steps"},
		"none in a short decode":           {2, 0, 0, 0, failed, "no replay in 4 warm steps"},
		"no decode step":                   {0, 0, 0, 0, unchecked, "no generation had a decode step"},
		"three tokens a pass, stated":      {63, 21, 21, 0, proven, ""},
		"three tokens a pass, streamed":    {63, 21, 0, 22, proven, ""},
		"three tokens a pass, unsaid":      {63, 21, 0, 0, failed, "report its passes"},
		"half of those passes":             {63, 10, 0, 22, failed, "arrived in 21 pieces"},
		"bundles of eight, half replayed":  {63, 32, 0, 8, unchecked, "neither one for each step"},
		"an answer that comes in two":      {63, 1, 0, 2, failed, ""},
		"a claim of one pass for them all": {63, 1, 1, 0, failed, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := healthy(1)
			f.lengthen(c.steps + 1)
			f.each("b", func(_ *records.Leg, g *records.Generation) {
				g.Replays, g.Passes = &c.replays, c.passes
				if c.events > 0 {
					g.Stream = &records.Stream{Last: 0.1, Events: c.events}
				}
			})
			wantAnswer(t, f, replay, c.want, c.says)
		})
	}
}

func TestTokensThatArriveInBurstsMayBeOnePass(t *testing.T) {
	for name, c := range map[string]struct {
		gaps []int
		want records.Answer
	}{
		"quick while it replays": {slices.Concat(slices.Repeat([]int{50}, 42), slices.Repeat([]int{3000}, 21)), records.AnswerFailed},
		"a busy machine":         {slices.Concat(slices.Repeat([]int{3000}, 7), slices.Repeat([]int{30}, 14)), records.AnswerFailed},
		"three events a pass":    {[]int{3000, 30, 30}, records.AnswerProven},
		"an even pace":           {[]int{1000, 1100, 900}, records.AnswerFailed},
		"a stream with no pace":  {[]int{60, 1, 1}, records.AnswerFailed},
	} {
		t.Run(name, func(t *testing.T) {
			f := healthy(1)
			f.lengthen(64)
			f.campaign.Arms[1].Server = &records.Server{}
			f.each("b", func(_ *records.Leg, g *records.Generation) {
				g.Replays, g.Stream = new(21), streamOf(slices.Repeat(c.gaps, 63/len(c.gaps)))
			})
			wantAnswer(t, f, replay, c.want, "")
		})
	}
}

// streamOf has an event for each token, after these waits in microseconds.
func streamOf(gaps []int) *records.Stream {
	s := &records.Stream{Events: len(gaps) + 1, Gaps: gaps}
	for _, gap := range gaps {
		s.Last += float64(gap) / 1e6
	}
	return s
}

func TestAnArmThatMostlyStreamsInBurstsIsExcusedAnAnswerThatWasHeldUp(t *testing.T) {
	seldomRight := slices.Repeat([]int{3000, 3000, 3000, 3000, 3000, 30, 30}, 9)
	heldUp := slices.Concat(seldomRight[:42], []int{60000}, slices.Repeat([]int{5}, 20))
	for want, others := range map[records.Status][]int{records.Clean: seldomRight, records.Failed: slices.Repeat([]int{3000}, 63)} {
		f := healthy(1)
		f.lengthen(64)
		f.campaign.Arms[1].Server = &records.Server{}
		f.each("b", func(_ *records.Leg, g *records.Generation) { g.Replays, g.Stream = new(45), streamOf(others) })
		f.legs[1].Generations[2].Stream = streamOf(heldUp)
		wantStatus(t, f.judge(), want)
	}
}

func TestAGraphBesideMostOfTheWorkProvesNothing(t *testing.T) {
	for kernels, want := range map[int]records.Answer{100: records.AnswerProven, 1500: records.AnswerProven, 7000: records.AnswerUnchecked} {
		f := healthy(1)
		f.witness(0, 0, 0)
		f.witness(1, 10, 20)
		f.legs[2].Witness.Warm.Kernels, f.legs[3].Witness.Warm.Kernels = 7400, kernels
		wantAnswer(t, f, replay, want, "")
	}
}

func TestATotalMustBeMoreThanTheWarmUpCouldSupply(t *testing.T) {
	for _, c := range []struct {
		total  int // for one cold repeat and two warm ones, of 10 steps each
		warmup *int
		want   records.Answer
	}{
		{30, nil, records.AnswerProven}, {28, nil, records.AnswerProven}, {20, nil, records.AnswerUnchecked}, {10, nil, records.AnswerFailed},
		{20, new(0), records.AnswerProven}, {20, new(10), records.AnswerFailed},
	} {
		f := healthy(1)
		f.each("b", func(leg *records.Leg, g *records.Generation) {
			leg.Replays, leg.WarmupReplays, g.Replays = &c.total, c.warmup, nil
		})
		wantAnswer(t, f, replay, c.want, "total")
	}
}

func TestAReplayServesOnlyTheRequestsThatDecodedTogether(t *testing.T) {
	for apart, want := range map[float64]records.Answer{0: records.AnswerProven, 0.1: records.AnswerUnchecked} {
		f := healthy(1)
		f.campaign.Workloads[0].Concurrency = 8
		f.serve(1, 0, 0.01, 0)
		leg := &f.legs[1]
		leg.Generations = slices.Repeat(leg.Generations[1:2], 8)
		for i := range leg.Generations {
			stream := *leg.Generations[i].Stream
			stream.First, stream.Last = apart*float64(i), apart*float64(i)+0.1
			leg.Generations[i].Stream, leg.Generations[i].Replays = &stream, nil
		}
		leg.Replays, leg.WarmupReplays = new(10), new(0)
		wantAnswer(t, f, replay, want, "total")
	}
}

func TestTwoCountsOfOneEngineAreBothJudged(t *testing.T) {
	f := healthy(1)
	f.legs[1].Replays = new(0)
	wantAnswer(t, f, replay, records.AnswerFailed, "a total of 0 replays")
}

func TestACounterThatLagsIsJudgedByItsTotal(t *testing.T) {
	f := healthy(1)
	f.each("b", func(leg *records.Leg, g *records.Generation) {
		leg.Replays, leg.WarmupReplays, g.Replays = new(30), new(8), new([]int{8, 16, 6}[g.Repeat])
	})
	wantAnswer(t, f, replay, records.AnswerProven, "")
}

func TestAnyReplayOfAForbiddenArmCounts(t *testing.T) {
	for name, plant := range map[string]func(*fixture){
		"in a total beside its counts": func(f *fixture) { f.legs[0].Replays = new(1) },
		"in a count that is partial":   func(f *fixture) { f.legs[0].OtherReplays = 1 },
		"in a leg that crashed":        func(f *fixture) { f.legs[0].Error, f.legs[0].Generations[0].Replays = "it crashed", new(1) },
		"while it is fed tokens":       func(f *fixture) { f.tieAt(3, 0); f.legs[2].Generations[0].Replays = new(1) },
		"while it starts":              func(f *fixture) { f.witness(0, 1, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			f := healthy(1)
			plant(f)
			wantAnswer(t, f, replay, records.AnswerFailed, "replay is forbidden")
		})
	}
}

func TestTheFirstRequestOfAnUntimedLegIsJudgedToo(t *testing.T) {
	for replays, want := range map[int]records.Outcome{511: records.Pass, 128: records.Fail, 0: records.Unchecked} {
		f := healthy(1)
		f.campaign.Workloads = append(f.campaign.Workloads, records.Workload{Name: "long", Prompts: []records.Prompt{{Text: "q"}}, MaxTokens: 512, Repeat: 1})
		f.add(records.Leg{Arm: "b", Generations: []records.Generation{{TokenCount: 512, Replays: &replays}}})
		f.legs[2].Workload = "long"
		if got := f.entry().Checks(records.GateReplays)[1]; got.Outcome != want {
			t.Errorf("%d replays: %+v", replays, got)
		}
	}
}

func TestTheWitnessStandsInForAnEngineThatGivesNoCount(t *testing.T) {
	for captures, says := range map[int]string{2: "captures again in each", 1: "raise warmup", 20: "keeps capturing"} {
		f := healthy(1)
		f.each("b", func(_ *records.Leg, g *records.Generation) { g.Replays = nil })
		f.witness(1, 9, 18)
		f.legs[2].Witness.Warm.Captures = captures
		wantAnswer(t, f, replay, records.AnswerProven, says)
		v := f.judge()
		if count := v.Arms[1].Replays; count == nil || *count != 18 || captures == 2 && strings.Contains(fmt.Sprint(v.Warnings), "capture") {
			t.Errorf("%d captures: %+v", captures, v)
		}
	}
}
