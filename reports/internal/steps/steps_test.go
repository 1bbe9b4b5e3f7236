package steps_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/capbench/capbench/reports/internal/steps"
)

// noisy returns count values at each level, given as count and level in turn.
func noisy(random *rand.Rand, deviation float64, levels ...float64) (values []float64) {
	for i := 0; i < len(levels); i += 2 {
		for range int(levels[i]) {
			values = append(values, levels[i+1]+deviation*random.NormFloat64())
		}
	}
	return values
}

func TestFalseAlarmsAreNoCommonerThanStated(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, c := range []struct{ length, trials int }{{4, 4000}, {6, 4000}, {12, 4000}, {40, 4000}, {200, 1000}} {
		alarms := 0
		for range c.trials {
			if steps.Find(noisy(random, 0.03, float64(c.length), 0), 0.01, 0) != nil {
				alarms++
			}
		}
		t.Logf("%d values: %d alarms in %d series", c.length, alarms, c.trials)
		if alarms > c.trials/100 {
			t.Errorf("%d alarms in %d level series of %d values, want at most 1%%", alarms, c.trials, c.length)
		}
	}
}

func TestStepsAreFoundWhereTheyWerePlanted(t *testing.T) {
	const trials = 200
	for _, c := range []struct {
		name      string
		deviation float64
		levels    []float64
		want      []int
	}{
		{"a drop of 15%", 0.03, []float64{25, 0, 15, -0.15}, []int{25}},
		{"a drop of 5%", 0.02, []float64{20, 0, 20, -0.05}, []int{20}},
		{"a short series", 0.01, []float64{5, 0, 5, -0.15}, []int{5}},
		{"the last campaign", 0.015, []float64{39, 0, 1, -0.15}, []int{39}},
		{"a drop that was mended", 0.02, []float64{20, 0, 4, -0.15, 16, 0}, []int{20, 24}},
		{"a long drop that was mended", 0.02, []float64{60, 0, 77, -0.15, 60, 0}, []int{60, 137}},
		{"stairs", 0.01, []float64{6, 0, 6, -0.1, 6, -0.2}, []int{6, 12}},
		{"an outlier", 0.01, []float64{20, 0, 1, -0.3, 19, 0}, nil},
		{"a cold first campaign", 0.01, []float64{1, -0.3, 20, 0}, nil},
		{"an outlier and a drop", 0.01, []float64{8, 0, 1, -0.5, 11, 0, 20, -0.1}, []int{20}},
		{"too small to matter", 0.001, []float64{20, 0, 20, -0.01}, nil},
		{"no noise", 0, []float64{2, 0, 2, -0.15}, []int{2}},
	} {
		random, right := rand.New(rand.NewPCG(2, 0)), 0
		for range trials {
			found := steps.Find(noisy(random, c.deviation, c.levels...), 0.002, 0.02)
			if slices.EqualFunc(found, c.want, func(s steps.Step, at int) bool { return s.Before < at && at <= s.After }) {
				right++
			}
		}
		t.Logf("%s: right in %d of %d", c.name, right, trials)
		if right < trials*95/100 {
			t.Errorf("%s: right in only %d of %d", c.name, right, trials)
		}
	}
}

func TestAClearStepIsPlacedExactly(t *testing.T) {
	found := steps.Find(noisy(rand.New(rand.NewPCG(3, 0)), 0.01, 30, 1, 10, 0.85), 0.01, 0.02)
	if len(found) != 1 || found[0].Before != 29 || found[0].After != 30 || found[0].Lone || math.Abs(found[0].New-found[0].Old+0.15) > 0.01 {
		t.Errorf("found %+v", found)
	}
}
