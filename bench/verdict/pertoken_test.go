package verdict_test

import (
	"fmt"
	"maps"
	"math"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func hostFreeCounts(changes records.Counts) records.Counts {
	counts := records.Counts{records.Waits: 0, records.ToHost: 0, records.ToDevice: 0}
	maps.Copy(counts, changes)
	return counts
}

// watched adds a leg in which the witness saw a profile of the first arm.
func (f *fixture) watched(profile *records.Profile) {
	leg := f.legs[0]
	leg.Number, leg.Triple, leg.Arm = len(f.legs)+1, 0, f.campaign.Arms[0].Name
	leg.Witness = &records.Witness{Profile: profile, Final: true}
	f.campaign.Arms[0].Witness, f.legs = true, append(f.legs, leg)
}

func TestHostFreePassesOnlyOnWholeCountsOfZero(t *testing.T) {
	none, oneWait := hostFreeCounts(nil), hostFreeCounts(records.Counts{records.Waits: 1})
	rare := hostFreeCounts(records.Counts{records.ToDevice: 0.02})
	for name, c := range map[string]struct {
		own  records.Counts
		seen *records.Profile
		want records.Outcome
	}{
		"nobody counts":                    {nil, nil, records.Fail},
		"the engine counts none":           {none, nil, records.Pass},
		"the engine leaves out its copies": {records.Counts{records.Waits: 0}, nil, records.Fail},
		"the engine's counts cancel":       {hostFreeCounts(records.Counts{records.Waits: -1, records.ToHost: 1}), nil, records.Fail},
		"the engine admits a wait":         {oneWait, &records.Profile{PerToken: none}, records.Fail},
		"the witness contradicts it":       {none, &records.Profile{PerToken: oneWait}, records.Fail},
		"the witness sees none":            {nil, &records.Profile{PerToken: none}, records.Pass},
		"the witness cannot see copies":    {nil, &records.Profile{PerToken: records.Counts{records.Waits: 0}}, records.Fail},
		"a rare copy":                      {nil, &records.Profile{PerToken: rare}, records.Fail},
		"a rare copy that may be prefill":  {none, &records.Profile{PerToken: rare, Approximate: true}, records.Unchecked},
		"a wait in about every step":       {nil, &records.Profile{PerToken: oneWait, Approximate: true}, records.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(1, "a")
			f.campaign.Rules, f.campaign.Arms[0].HostFree = records.Rules, records.HostFreeRequired
			f.each("a", func(_ *records.Leg, g *records.Generation) { g.DecodeCounts = c.own })
			if c.seen != nil {
				f.watched(c.seen)
			}
			wantCheck(t, f.judge(), records.GateHostFree, c.want)
		})
	}
}

func TestCaptureIsForetoldAndPaidFor(t *testing.T) {
	f := newFixture(6, "eager", "captured")
	f.campaign.Rules = records.Rules
	f.each("eager", func(_ *records.Leg, g *records.Generation) { // 10 ms a token
		g.DecodeCounts = hostFreeCounts(records.Counts{records.BusySeconds: 0.04})
	})
	f.each("captured", func(leg *records.Leg, g *records.Generation) { // 5 ms
		leg.Seconds, g.DecodeSeconds, g.Replays = 1, 0.05, new(10)
		g.DecodeCounts = hostFreeCounts(records.Counts{
			records.Graphs: 10, records.Waits: 140, records.ToHost: 10, records.ToHostBytes: 6_080_000, records.BusySeconds: 0.048,
		})
		if g.Repeat == 0 {
			g.Captures, g.CaptureSeconds, g.CaptureBytes = new(2), 0.478, new(int64(2<<20))
		}
	})
	arms := f.judge().Arms
	if foretold := *arms[0].ForetoldTokensPerSecond; math.Abs(foretold-250) > 1e-9 {
		t.Errorf("%v tok/s are foretold, want 250", foretold)
	}
	testkit.WantText(t, fmt.Sprint(arms[0].Details, arms[1].Details), "about 250 tok/s with capture (2.50×), since the GPU is idle 60%",
		"the GPU is idle 4% of each token; 14 waits and 1 copy to the host (608 kB) remain",
		"2 graphs in 478 ms, taking 2.1 MB; paid for after 96 tokens, against eager}")
}

func TestABusyTimeLongerThanTheDecodingIsUnknown(t *testing.T) {
	f := newFixture(1, "a")
	f.campaign.Rules = records.Rules
	f.each("a", func(_ *records.Leg, g *records.Generation) { g.DecodeCounts = records.Counts{records.BusySeconds: 40} })
	if arm := f.judge().Arms[0]; arm.PerToken != nil || arm.ForetoldTokensPerSecond != nil {
		t.Errorf("got %+v", arm)
	}
}
