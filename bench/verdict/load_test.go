package verdict_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

const loadQuestions = 6

// underLoad adds a workload that asks each of a few questions twice, in one batch. It returns each arm's answers.
func (f *fixture) underLoad() (a, b []records.Generation) {
	f.campaign.Arms[0].MatchUnderLoad, f.campaign.Arms[1].MatchUnderLoad = records.MatchNearTie, records.MatchNearTie
	f.untimed("batches", 2*loadQuestions, 16, func(int, *records.Generation) {})
	w := &f.campaign.Workloads[len(f.campaign.Workloads)-1]
	w.Concurrency = len(w.Prompts)
	for i := range w.Prompts {
		w.Prompts[i].Text = fmt.Sprint("question ", i%loadQuestions)
	}
	return f.legs[len(f.legs)-2].Generations, f.legs[len(f.legs)-1].Generations
}

func TestTextThatPartsUnderLoadFailsOnlyBesideABaselineThatNeverDoes(t *testing.T) {
	for _, c := range []struct {
		inBaseline, inArm int // how many questions get a second answer
		want              records.Answer
	}{{0, 0, records.AnswerProven}, {0, 3, records.AnswerUnchecked}, {0, 4, records.AnswerFailed}, {1, 6, records.AnswerUnchecked}} {
		f := healthy(1)
		a, b := f.underLoad()
		for i := range a {
			for _, side := range []struct {
				g     *records.Generation
				parts bool
			}{{&a[i], i < c.inBaseline}, {&b[i], i < c.inArm}} {
				side.g.Tokens, side.g.TokenCount, side.g.Text = nil, 16, new(fmt.Sprint("it was all quite ", side.parts))
			}
		}
		if e := f.entry(); e.Answers().Tokens != c.want {
			t.Errorf("%+v: got %+v", c, e.Verdict.Checks)
		}
	}
}

func TestAnAnswerThatEndsEarlyUnderLoadIsWrongUnlessTheFirstArmEndsAnswersToo(t *testing.T) {
	f := healthy(1)
	a, b := f.underLoad()
	b[0].Tokens, b[0].FinishReason = b[0].Tokens[:9], "stop"
	testkit.WantText(t, wantCheck(t, f.judge(), records.GateTokens, records.Fail), "b ends early", "with up to 12 in flight")

	a[1].Tokens, a[1].FinishReason = a[1].Tokens[:3], "stop"
	wantStatus(t, f.judge(), records.Clean)
}

func TestABatchIsJudgedOnTheStepsAtWhichItWasFull(t *testing.T) {
	for _, c := range []struct {
		apart   float64 // seconds between requests, with a millisecond for each step
		replays int
		want    string
	}{
		{0.0001, 15, "replays with up to 12 in flight"},
		{0.0001, 4, "eager above 1 in flight"},
		{0.001, 15, ""},
		{0.001, 4, ""},
	} {
		f := healthy(1)
		f.campaign.Arms[1].Replays = records.ReplaysRequired
		_, b := f.underLoad()
		for i := range b {
			b[i].Replays, b[i].Stream = &c.replays, streamOf(slices.Repeat([]int{1000}, 15))
			b[i].Stream.First, b[i].Stream.Last = c.apart*float64(i), c.apart*float64(i)+0.015
		}
		said := ""
		for _, check := range f.entry().Checks(records.GateReplays) {
			if strings.Contains(check.Detail, "in flight") {
				said = check.Detail
			}
		}
		if !strings.HasPrefix(said, c.want) || c.want == "" && said != "" {
			t.Errorf("%+v: got %q", c, said)
		}
	}
}

func TestEagerBatchesAreNamedBySizeOnlyIfThatDecides(t *testing.T) {
	for want, replays := range map[string][]int{ // in batches of 2, 4, 4 and 8
		"eager above 4 in flight (the next size that could be judged was 8)": {15, 15, 15, 0},
		"eager with 4 in flight": {15, 0, 0, 15},
		"eager in 2 of 4 batches, of up to 8 in flight, and not by their size": {15, 0, 15, 0},
	} {
		f := healthy(1)
		for i, size := range []int{2, 4, 4, 8} {
			f.untimed(fmt.Sprint("batch-", i), size, 16, func(_ int, g *records.Generation) { g.Replays = &replays[i] })
			f.campaign.Workloads[i+1].Concurrency = size
		}
		if got := f.judge().Arms[1].ReplayStops; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
