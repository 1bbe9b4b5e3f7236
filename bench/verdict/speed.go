package verdict

import (
	"math"
	"slices"
	"sync"

	"github.com/montanaflynn/stats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/capbench/capbench/records"
)

const confidence = 0.95

// speeds returns each arm's figure for each triple. A process's repeats are not independent, so a leg is one sample.
func (j *judge) speeds() map[string][]records.LegSpeed {
	workload := j.campaign.TimedWorkload()
	if workload == nil {
		return nil
	}
	speeds := map[string][]records.LegSpeed{}
	triples := len(j.campaign.Order)
	for _, arm := range j.campaign.Arms {
		legs := j.legSpeeds(arm, workload)
		if j.firstRules() || j.uncounted(arm, workload) == nil && !exceeds(legs, impossibleSpeed) {
			speeds[arm.Name] = legs
		}
		triples = min(triples, len(legs))
	}
	j.verdict.Provisional = triples < MinTriples
	return speeds
}

func (j *judge) legSpeeds(arm records.Arm, workload *records.Workload) (legs []records.LegSpeed) {
	for _, leg := range j.soundLegs(arm.Name, workload) {
		if speed, known := j.legSpeed(leg, workload); known {
			legs = append(legs, records.LegSpeed{Leg: leg.Number, Triple: leg.Triple, TokensPerSecond: speed})
		}
	}
	return legs
}

// legSpeed is the median of a leg's warm repeats. Under concurrency those run into each other, and so count as one.
func (j *judge) legSpeed(leg *records.Leg, workload *records.Workload) (speed float64, known bool) {
	tokens, generations := map[int]int{}, map[int][]*records.Generation{}
	_, warm := byWarmth(leg, workload)
	for _, g := range warm {
		repeat := g.Repeat
		if workload.Concurrency > 1 && !j.firstRules() {
			repeat = 0
		}
		tokens[repeat] += timedTokens(g, workload)
		generations[repeat] = append(generations[repeat], g)
	}
	var repeats []float64
	for repeat := range tokens {
		repeats = append(repeats, float64(tokens[repeat])/decodeSeconds(generations[repeat], workload))
	}
	speed = median(repeats)
	return speed, speed > 0 && !math.IsInf(speed, 0)
}

// timedTokens returns how many tokens a generation made while its clock ran, or for a decision how many it read.
func timedTokens(g *records.Generation, workload *records.Workload) int {
	if g.Calls != nil && workload.Calls == 0 {
		return g.Calls.InputTokens
	}
	if g.IncludesPrefill {
		return steps(g, workload) + 1
	}
	return steps(g, workload)
}

// decodeSeconds returns how long a repeat's generations took together.
func decodeSeconds(generations []*records.Generation, workload *records.Workload) (seconds float64) {
	if workload.Concurrency > 1 {
		return busySeconds(spansOf(generations, decodeStart))
	}
	for _, g := range generations {
		seconds += g.DecodeSeconds
	}
	return seconds
}

func (j *judge) armResult(arm records.Arm, legs []records.LegSpeed) records.ArmResult {
	result := records.ArmResult{Name: arm.Name, Legs: legs, Replays: j.fewestReplays(arm)}
	var speeds []float64
	for _, leg := range legs {
		speeds = append(speeds, leg.TokensPerSecond)
	}
	if median, err := stats.Median(speeds); err == nil {
		result.TokensPerSecond, result.Limit = &median, j.limit(arm, median)
	}
	j.describeEngine(arm, &result)
	if len(j.campaign.Workloads) > 0 {
		if said := slices.Concat(j.samples(arm.Name, &j.campaign.Workloads[0])...); len(said) > 0 && said[0].Text != nil {
			result.Text = *said[0].Text
		}
	}
	return result
}

// compareSpeed pairs legs by triple, so that drift between triples cancels.
func (j *judge) compareSpeed(baseline, arm records.Arm, speeds map[string][]records.LegSpeed) records.Comparison {
	c := records.Comparison{Arm: arm.Name, Baseline: baseline.Name, Speed: records.NotJudged}
	if logs := logRatios(speeds[baseline.Name], speeds[arm.Name]); logs != nil && !j.campaign.Simulated() && j.believesRatio(baseline, arm) {
		j.estimate(&c, logs)
		j.checkFairness(&c, baseline, arm)
	}
	return c
}

// estimate gives a comparison its ratio, from the logarithms of its triples'.
func (j *judge) estimate(c *records.Comparison, logs []float64) {
	mean, _ := stats.Mean(logs) // fails only on no input
	c.Ratio, c.Speed = new(math.Exp(mean)), records.Inconclusive
	if len(logs) < 2 {
		return
	}
	n := float64(len(logs))
	deviation, _ := stats.StandardDeviationSample(logs) // fails only on no input
	margin := tQuantile((1+j.confidence())/2, len(logs)) * deviation / math.Sqrt(n)
	c.Low, c.High = new(math.Exp(mean-margin)), new(min(math.Exp(mean+margin), math.MaxFloat64))
	c.Speed = speedOf(*c.Low, *c.High, j.campaign.Limits.Equivalence)
}

// tQuantiles keeps what tQuantile has found, since finding one takes longer than all the rest of a judgement.
var tQuantiles sync.Map

// tQuantile returns a quantile of Student's t, for the mean of so many samples.
func tQuantile(p float64, samples int) float64 {
	key := [2]float64{p, float64(samples)}
	quantile, known := tQuantiles.Load(key)
	if !known {
		quantile = distuv.StudentsT{Sigma: 1, Nu: float64(samples - 1)}.Quantile(p)
		tQuantiles.Store(key, quantile)
	}
	return quantile.(float64)
}

func speedOf(low, high, equivalence float64) records.Speed {
	switch {
	case low >= 1-equivalence && high <= 1+equivalence:
		return records.Equivalent
	case low > 1:
		return records.Faster
	case high < 1:
		return records.Slower
	}
	return records.Inconclusive
}
