package verdict

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/capbench/capbench/records"
)

const (
	// power is how often a campaign must find an effect for that to count as resolving it.
	power = 0.8
	// mostTriples is the largest campaign that is ever suggested.
	mostTriples = 6000
)

// judgeNoise says how far the speeds can be trusted, and what to do about it. It never fails a campaign.
func (j *judge) judgeNoise(speeds map[string][]records.LegSpeed) {
	if triples := Triples(j.campaign, j.legs); len(j.campaign.Looks) > 0 && j.reached(triples) {
		j.verdict.StoppedAt = triples
	}
	if j.campaign.Simulated() {
		return
	}
	undecided := false
	for i := range j.verdict.Comparisons {
		c := &j.verdict.Comparisons[i]
		logs := logRatios(speeds[c.Baseline], speeds[c.Arm])
		if j.campaign.SelfCheck && len(logs) > 1 {
			j.describeSelfCheck(c, logs)
		}
		if c.Speed == records.Inconclusive {
			undecided = true
			j.suggestTriples(c, logs)
		}
	}
	j.judgeConditions(undecided)
}

// logRatios pairs legs by triple, so that drift between triples cancels.
func logRatios(baseline, arm []records.LegSpeed) (logs []float64) {
	byTriple := map[int]float64{}
	for _, leg := range baseline {
		byTriple[leg.Triple] = leg.TokensPerSecond
	}
	for _, leg := range arm {
		if base, paired := byTriple[leg.Triple]; paired {
			logs = append(logs, math.Log(leg.TokensPerSecond/base))
		}
	}
	return logs
}

// resolution returns the smallest log ratio that a fixed number of triples tells from 0 with the usual power, where
// one triple's has the given deviation.
func resolution(deviation float64, triples int) float64 {
	return (tQuantile((1+confidence)/2, triples) + tQuantile(power, triples)) * deviation / math.Sqrt(float64(triples))
}

// suggestTriples takes the ratio and the noise to be as measured. A campaign is then settled once it can tell the
// ratio either from 1 or from the edge of equivalence.
func (j *judge) suggestTriples(c *records.Comparison, logs []float64) {
	if len(logs) < 2 {
		c.TriplesNeeded = MinTriples
		return
	}
	mean, _ := stats.Mean(logs) // these fail only on no input
	deviation, _ := stats.StandardDeviationSample(logs)
	band := j.campaign.Limits.Equivalence
	gap := max(math.Abs(mean), min(math.Log1p(band)-mean, mean-math.Log1p(-band)))
	// Sixes keep the orders balanced.
	needed := MinTriples * sort.Search(mostTriples/MinTriples+1, func(sixes int) bool {
		return sixes*MinTriples > len(logs) && resolution(deviation, sixes*MinTriples) <= gap
	})
	if needed > mostTriples {
		j.warn("%s against %s is inconclusive, and %d triples would not settle it: quiet the machine, or widen --equivalence", c.Arm, c.Baseline, mostTriples)
		return
	}
	for step := 10 * MinTriples; needed > 2*step; step *= 10 { // the estimate is too rough for more digits
		needed = (needed + step - 1) / step * step
	}
	c.TriplesNeeded = needed
	j.warn("%s against %s is inconclusive: at this noise it would take about %d triples (--triples %d)", c.Arm, c.Baseline, needed, needed)
}

func (j *judge) describeSelfCheck(c *records.Comparison, logs []float64) {
	deviation, _ := stats.StandardDeviationSample(logs)
	share := func(log float64) float64 { return min(math.Expm1(log), math.MaxFloat64) }
	noise := &records.Noise{Deviation: share(deviation / math.Sqrt2)} // a ratio has the noise of two legs
	sizes := []int{len(logs), MinTriples, 3 * MinTriples}
	slices.Sort(sizes)
	var effects []string
	for _, triples := range slices.Compact(sizes) {
		effect := share(resolution(deviation, triples))
		noise.Resolves = append(noise.Resolves, records.Resolution{Triples: triples, Effect: effect})
		effects = append(effects, fmt.Sprintf("%s with %d triples", percent(effect), triples))
	}
	j.verdict.Noise = noise
	j.verdict.Arms[0].Details = append(j.verdict.Arms[0].Details,
		records.Detail{Label: "noise", Value: fmt.Sprintf("%s from leg to leg (standard deviation, from %d triples)", percent(noise.Deviation), len(logs))},
		records.Detail{Label: "smallest effect", Value: strings.Join(effects, ", ")})
	if c.Speed == records.Faster || c.Speed == records.Slower {
		j.warn("%s came out %s than itself, as 1 self-check in 20 does by chance: if it does again, something outlasts a leg, so reset the device or clear caches in before_leg", c.Baseline, c.Speed)
	}
}

func percent(share float64) string {
	if share < 0.01 {
		return fmt.Sprintf("%.2f%%", 100*share)
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}
