package verdict_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// serve makes an arm a server whose first token comes after wait, and each later one after gap. It claims the
// decode time given, unless that is 0.
func (f *fixture) serve(arm int, wait, gap, claim float64) {
	f.campaign.Arms[arm].Server = &records.Server{}
	f.each(f.campaign.Arms[arm].Name, func(_ *records.Leg, g *records.Generation) {
		steps := len(g.Tokens) - 1
		g.Stream = &records.Stream{
			First: wait, Last: wait + gap*float64(steps), Gaps: slices.Repeat([]int{int(1e6 * gap)}, steps),
			Events: steps + 1, FirstCount: 1, ServerTimed: claim > 0,
		}
		g.DecodeSeconds = claim
		if claim == 0 {
			g.DecodeSeconds = g.Stream.Last - g.Stream.First
		}
	})
}

func TestEqualServersReadEqualHoweverTheyReport(t *testing.T) {
	stream := func(f *fixture, change func(*records.Stream)) {
		f.each("b", func(_ *records.Leg, g *records.Generation) { change(g.Stream) })
	}
	for name, c := range map[string]struct {
		second       func(*fixture)
		timing, says string
	}{
		"a clock in seconds":         {func(f *fixture) { f.serve(1, 0.01, 0.01, 0.0001) }, "", "reports 0.001×"},
		"a clock 5% fast":            {func(f *fixture) { f.serve(1, 0.01, 0.01, 0.095) }, "", ""},
		"prefill in the decode":      {func(f *fixture) { f.serve(1, 0.01, 0.01, 0.15) }, "", "reports 1.5×"},
		"a proxy that buffers":       {func(f *fixture) { f.serve(1, 0.1099, 0.00001, 0) }, "includes prefill", "cannot time decoding"},
		"a stream that is acted":     {func(f *fixture) { f.serve(1, 0.1, 0.001, 0) }, "includes prefill", "whole one ends 0.0 ms sooner"},
		"a buffer and a false clock": {func(f *fixture) { f.serve(1, 0.1099, 0.00001, 0.05) }, "includes prefill", "whole request"},
		"bundles that are not counted": {func(f *fixture) {
			f.serve(1, 0.02, 0.009, 0)
			stream(f, func(s *records.Stream) { s.FirstCount = 0 })
		}, "includes prefill", "how many each event has"},
		"the first four tokens held back": {func(f *fixture) {
			f.serve(1, 0.04, 0.007, 0)
			stream(f, func(s *records.Stream) { s.Gaps = append([]int{0, 0, 0}, slices.Repeat([]int{10000}, 7)...) })
		}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := healthy(2)
			f.serve(0, 0.01, 0.01, 0.1)
			c.second(f)
			claimed := f.legs[1].Generations[1].DecodeSeconds
			v := f.judge()
			if got := v.Comparisons[0]; got.Speed != records.Equivalent || math.Abs(*got.Ratio-1) > 1e-6 || v.Arms[0].Timing != c.timing || v.Arms[1].Timing != c.timing {
				t.Errorf("got %+v, %+v", got, v.Arms)
			}
			testkit.WantText(t, strings.Join(v.Warnings, "\n"), c.says)
			if f.legs[1].Generations[1].DecodeSeconds != claimed {
				t.Error("the judge changed its caller's legs")
			}
		})
	}
}

func TestAServerThatIsFasterKeepsItsOwnClock(t *testing.T) {
	f := healthy(2)
	f.serve(0, 0.01, 0.0101, 0.1)
	f.serve(1, 0.012, 0.0051, 0.05)
	if v := f.judge(); math.Abs(*v.Comparisons[0].Ratio-2) > 1e-9 || v.Warnings != nil {
		t.Errorf("got %+v", v)
	}
}

func TestPrefillInAServersDecodeTimeFailsAComparison(t *testing.T) {
	for claim, want := range map[float64]records.Outcome{0.101: records.Pass, 0.15: records.Fail} {
		f := healthy(1)
		f.campaign.Workloads[0].Timed, f.campaign.Workloads[0].Prompts[0] = false, records.Prompt{Length: 2000}
		f.serve(1, 0.05, 0.01, claim)
		wantCheck(t, f.judge(), records.GateSpeed, want)
	}
}

func TestASpeedThatTheEvidenceContradictsIsNotJudged(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*records.Leg, *records.Generation)
		want   records.Speed
		says   string
	}{
		"a saving that is seen":         {func(_ *records.Leg, g *records.Generation) { g.DecodeSeconds, g.WallSeconds = 0.05, 0.07 }, records.Faster, ""},
		"results that come at the end":  {func(_ *records.Leg, g *records.Generation) { g.DecodeSeconds, g.WallSeconds = 0.05, 1e-5 }, records.Faster, ""},
		"a clock that does not wait":    {func(_ *records.Leg, g *records.Generation) { g.DecodeSeconds = 0.05 }, records.NotJudged, "once the device has finished"},
		"a wrong unit, seen at the end": {func(_ *records.Leg, g *records.Generation) { g.DecodeSeconds, g.WallSeconds = 1e-4, 0 }, records.NotJudged, "99.9 ms sooner"},
		"two nanoseconds":               {func(_ *records.Leg, g *records.Generation) { g.DecodeSeconds = 2e-9 }, records.NotJudged, "no device reaches"},
		"text too short for the count":  {func(_ *records.Leg, g *records.Generation) { g.Tokens, g.Text = nil, new("Paris.") }, records.NotJudged, "token_count"},
		"an end of text with no count": {func(_ *records.Leg, g *records.Generation) {
			g.Tokens, g.Text, g.FinishReason = nil, new("It is Paris, of course."), "stop"
		}, records.NotJudged, "token_count"},
		"no decode step": {func(_ *records.Leg, g *records.Generation) { g.Tokens = g.Tokens[:1] }, records.NotJudged, "stopped early in 4 of 4 warm generations, after 1 of 11"},
		"only one clock has prefill": {func(_ *records.Leg, g *records.Generation) {
			g.DecodeSeconds, g.WallSeconds, g.IncludesPrefill = 0.2, 0.2, true
		}, records.NotJudged, "unfair to b"},
	} {
		t.Run(name, func(t *testing.T) {
			f := healthy(2)
			for _, arm := range []string{"a", "b"} {
				f.each(arm, func(leg *records.Leg, g *records.Generation) { leg.Seconds, g.WallSeconds = 1, 0.11 })
			}
			f.each("b", c.change)
			e := f.entry()
			if e.Answers().Speed != c.want || (len(e.Checks(records.GateSpeed)) > 0) != (c.want == records.NotJudged) {
				t.Errorf("got %+v", e.Verdict)
			}
			testkit.WantText(t, fmt.Sprint(e.Verdict.Checks, e.Verdict.Warnings), c.says)
		})
	}
}

func TestAnEngineThatBatchesIsHeldToOurClockToo(t *testing.T) {
	for wall, want := range map[float64]records.Speed{0.03: records.Faster, 0.055: records.NotJudged} {
		f := healthy(2)
		f.campaign.Workloads[0].Concurrency = 2
		// The two warm requests decode together, and their results share the time since the warm-up's.
		for arm, times := range map[string][2]float64{"a": {0.1, 0.055}, "b": {0.05, wall}} {
			f.each(arm, func(_ *records.Leg, g *records.Generation) {
				g.DecodeSeconds, g.WallSeconds, g.Stream = times[0], times[1], &records.Stream{Last: times[0]}
			})
		}
		if got := f.entry().Answers().Speed; got != want {
			t.Errorf("results %v s apart: %s", wall, got)
		}
	}
}

func TestAWrongUnitInEveryArmDrawsAWarning(t *testing.T) {
	f := healthy(1)
	for _, arm := range []string{"a", "b"} {
		f.each(arm, func(_ *records.Leg, g *records.Generation) { g.DecodeSeconds, g.WallSeconds = 1e-4, 0.1 })
	}
	testkit.WantText(t, fmt.Sprint(f.judge().Warnings), "a decodes for only 0.10%")
}

func TestMediansThatPointAgainstTheRatioAreExplained(t *testing.T) {
	f := healthy(3)
	// The medians are 100 and 98. The ratios are 1.2, 0.98 and 1.1.
	for arm, speeds := range map[string][]float64{"a": {50, 100, 200}, "b": {60, 98, 220}} {
		f.each(arm, func(leg *records.Leg, g *records.Generation) { g.DecodeSeconds = 10 / speeds[leg.Triple-1] })
	}
	testkit.WantText(t, fmt.Sprint(f.judge().Warnings), "the medians put b at 0.980× a, but the paired ratio is 1.090")
}

func TestTheLoadThatWasReachedIsReported(t *testing.T) {
	f := healthy(1)
	f.campaign.Workloads[0].Concurrency = 2
	// Both warm requests are sent at once, and served one after the other.
	f.serve(1, 0, 0.01, 0)
	second := f.legs[1].Generations[2].Stream
	second.First, second.Last = 0.1, 0.2
	v := f.judge()
	if s := v.Arms[1].Serving; math.Abs(s.InFlight-1.5) > 1e-9 || math.Abs(s.Decoding-1) > 1e-9 {
		t.Errorf("got %+v", s)
	}
	testkit.WantText(t, fmt.Sprint(v.Warnings), "decoded only 1.0 of its 2")
}
