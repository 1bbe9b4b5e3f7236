package verdict_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func newAutoFixture(arms ...string) *fixture {
	f := newFixture(18, arms...)
	f.campaign.Looks = []int{6, 12, 18}
	return f
}

// stopByLooks returns the campaign as far as a run would have taken it.
func (f *fixture) stopByLooks() *fixture {
	stopped := &fixture{campaign: f.campaign}
	for {
		legs := verdict.Triples(&f.campaign, stopped.legs) * len(f.campaign.Arms)
		if legs == len(stopped.legs) {
			return stopped
		}
		stopped.legs = f.legs[:legs]
	}
}

// draw gives each leg a speed: 100 tok/s with log-normal noise, times the exponential of what bias gives for the leg.
func (f *fixture) draw(random *rand.Rand, deviation float64, bias func(leg *records.Leg) float64) {
	for i := range f.legs {
		seconds := 0.1 / math.Exp(deviation*random.NormFloat64()+bias(&f.legs[i]))
		for k := range f.legs[i].Generations {
			f.legs[i].Generations[k].DecodeSeconds = seconds
		}
	}
}

// lighten leaves one short warm repeat in each leg, for simulations.
func (f *fixture) lighten() *fixture {
	f.campaign.Workloads[0].Repeat, f.campaign.Workloads[0].Warmup = 1, 0
	for i := range f.legs {
		f.legs[i].Generations = f.legs[i].Generations[:1]
	}
	return f
}

func effectOn(arm string, ratio float64) func(*records.Leg) float64 {
	return func(leg *records.Leg) float64 {
		if leg.Arm == arm {
			return math.Log(ratio)
		}
		return 0
	}
}

func TestALooksIntervalHasAThirdOfTheErrorRate(t *testing.T) {
	f := newAutoFixture("a", "b")
	f.legs = f.legs[:12]
	f.setSpeeds("a", 100, 102, 98, 101, 99, 103)
	f.setSpeeds("b", 150, 149, 151, 155, 146, 152)
	v := f.judge()
	// SciPy: exp of ttest_1samp(log(b / a), 0).confidence_interval(1 - 0.05 / 3).
	if c := v.Comparisons[0]; math.Abs(*c.Low-1.450109685) > 1e-8 || math.Abs(*c.High-1.546393465) > 1e-8 || v.StoppedAt != 6 {
		t.Errorf("got %.9f to %.9f, and stopped at %d", *c.Low, *c.High, v.StoppedAt)
	}
	wantStatus(t, v, records.Clean)
}

func TestLooksGoOnWhileAnyPairIsInconclusive(t *testing.T) {
	alternating := func(low, high float64) []float64 { return slices.Repeat([]float64{low, high}, 9) }
	for want, speeds := range map[int][]float64{6: alternating(120, 121), 12: alternating(100, 110), 18: alternating(90, 110)} {
		f := newAutoFixture("a", "fast", "c")
		f.setSpeeds("fast", alternating(200, 201)...)
		f.setSpeeds("c", speeds...)
		stopped := f.stopByLooks()
		v := stopped.judge()
		wantStatus(t, v, records.Clean)
		if v.StoppedAt != want || len(stopped.legs) != 3*want {
			t.Errorf("%v stopped at %d with %d legs, want %d", speeds[:2], v.StoppedAt, len(stopped.legs), want)
		}
		// One that is cut off between looks, or at a look that asked for more, has not stopped.
		stopped.legs = stopped.legs[:3*max(want-6, 5)]
		if v := stopped.judge(); v.Status != records.Incomplete || v.StoppedAt != 0 {
			t.Errorf("cut off, it is %s and stopped at %d", v.Status, v.StoppedAt)
		}
	}
}

// The noise is wide beside the ±2% of equivalence, which would otherwise hide false verdicts. Two arms are the worst
// case: with more, a pair that errs at one look often gets another while the others are undecided.
func TestAutomaticTriplesRarelyCallIdenticalArmsDifferent(t *testing.T) {
	if testing.Short() {
		t.Skip("a simulation")
	}
	const deviation = 0.1
	for _, scenario := range []struct {
		name             string
		arms             []string
		campaigns        int
		drift, firstSlot float64 // in deviations: for each leg, and for being first in a triple
		least            float64
	}{
		{name: "two arms", arms: []string{"a", "b"}, campaigns: 6000, least: 0.03},
		{name: "three arms", arms: []string{"a", "b", "c"}, campaigns: 1500, least: 0.005},
		{name: "drift and a first-slot effect", arms: []string{"a", "b"}, campaigns: 1500, drift: 0.3, firstSlot: 2},
	} {
		random, f, wrong := rand.New(rand.NewPCG(1, 2)), newAutoFixture(scenario.arms...).lighten(), make([]int, 3)
		for range scenario.campaigns {
			f.draw(random, deviation, func(leg *records.Leg) float64 {
				if (leg.Number-1)%len(scenario.arms) == 0 {
					return deviation * (scenario.drift*float64(leg.Number) + scenario.firstSlot)
				}
				return deviation * scenario.drift * float64(leg.Number)
			})
			for i, c := range f.stopByLooks().judge().Comparisons {
				if c.Speed == records.Faster || c.Speed == records.Slower {
					wrong[i]++
				}
			}
		}
		share := float64(slices.Max(wrong)) / float64(scenario.campaigns)
		t.Logf("%s: the worst pair is wrong in %.1f%% of %d campaigns", scenario.name, 100*share, scenario.campaigns)
		if share > 0.05 || share < scenario.least {
			t.Fail()
		}
	}
}

// shareOf returns how often a fixed campaign of two arms has a speed that counts.
func shareOf(triples int, deviation, ratio float64, counts ...records.Speed) float64 {
	const campaigns = 600
	random, f, count := rand.New(rand.NewPCG(3, 4)), newFixture(triples, "a", "b").lighten(), 0
	for range campaigns {
		f.draw(random, deviation, effectOn("b", ratio))
		if slices.Contains(counts, f.judge().Comparisons[0].Speed) {
			count++
		}
	}
	return float64(count) / campaigns
}

// withLogRatios returns six triples whose log ratios have exactly the given mean and standard deviation.
func withLogRatios(mean, deviation float64) *fixture {
	f, step := newFixture(6, "a", "b"), deviation*math.Sqrt(5.0/6)
	f.setSpeeds("b", slices.Repeat([]float64{100 * math.Exp(mean-step), 100 * math.Exp(mean+step)}, 3)...)
	return f
}

func TestASelfChecksSmallestEffectIsFoundFourTimesInFive(t *testing.T) {
	const deviation = 0.05 // of one leg
	f := withLogRatios(0, deviation*math.Sqrt2)
	if f.judge().Noise != nil {
		t.Error("two different arms gave a figure for noise")
	}
	f.campaign.SelfCheck = true
	v := f.judge()
	if math.Abs(v.Noise.Deviation-math.Expm1(deviation)) > 1e-9 || len(v.Noise.Resolves) != 2 {
		t.Fatalf("got %+v", v.Noise)
	}
	for _, r := range v.Noise.Resolves {
		share := shareOf(r.Triples, deviation, 1+r.Effect, records.Faster)
		t.Logf("%.1f%% is found by %.0f%% of campaigns of %d triples", 100*r.Effect, 100*share, r.Triples)
		if share < 0.74 || share > 0.86 {
			t.Fail()
		}
	}
	if details := v.Arms[0].Details; !slices.Contains(details, records.Detail{Label: "noise", Value: "5.1% from leg to leg (standard deviation, from 6 triples)"}) {
		t.Errorf("got %v", details)
	}

	f = withLogRatios(0.1, 0.01)
	f.campaign.SelfCheck = true
	testkit.WantText(t, strings.Join(f.judge().Warnings, "\n"), "a came out faster than itself", "before_leg")
}

func TestTheTriplesThatAnInconclusiveResultAsksForWouldSettleIt(t *testing.T) {
	for _, c := range []struct{ mean, deviation float64 }{{0.05, 0.08}, {-0.06, 0.1}, {0.003, 0.03}} {
		v := withLogRatios(c.mean, c.deviation).judge()
		needed := v.Comparisons[0].TriplesNeeded
		testkit.WantText(t, strings.Join(v.Warnings, "\n"), "b against a is inconclusive", "--triples ")
		settled := func(triples int) float64 {
			return shareOf(triples, c.deviation/math.Sqrt2, math.Exp(c.mean), records.Faster, records.Slower, records.Equivalent)
		}
		if enough, half := settled(needed), settled(needed/2); enough < 0.75 || half > 0.7 {
			t.Errorf("%+v: %d triples settle %.0f%% of campaigns, and half as many %.0f%%", c, needed, 100*enough, 100*half)
		}
	}
	if v := withLogRatios(0.5, 0.01).judge(); v.Comparisons[0].TriplesNeeded != 0 || len(v.Warnings) > 0 {
		t.Errorf("a settled result asks for %d triples: %v", v.Comparisons[0].TriplesNeeded, v.Warnings)
	}
	f := withLogRatios(0, 0.1)
	f.campaign.Limits.Equivalence = 0
	testkit.WantText(t, strings.Join(f.judge().Warnings, "\n"), "would not settle it", "--equivalence")
}
