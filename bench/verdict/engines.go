package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/capbench/capbench/records"
)

const includesPrefill = "includes prefill"

// describeEngine adds what is particular to an outside engine: its build, what its clock covers, and its latencies.
func (j *judge) describeEngine(arm records.Arm, result *records.ArmResult) {
	if arm.Version != "" {
		result.Details = append(result.Details, records.Detail{Label: "version", Value: arm.Version})
	}
	workload := j.campaign.TimedWorkload()
	if workload == nil {
		return
	}
	var warm []*records.Generation
	for _, leg := range j.soundLegs(arm.Name, workload) {
		for i := range leg.Generations {
			if isWarm(leg, i, workload) {
				warm = append(warm, &leg.Generations[i])
			}
		}
	}
	var timing []string
	if slices.ContainsFunc(warm, func(g *records.Generation) bool { return g.IncludesPrefill }) {
		timing = append(timing, includesPrefill)
	}
	if workload.Concurrency > 1 {
		timing = append(timing, fmt.Sprintf("total of %d requests in flight", workload.Concurrency))
	}
	result.Timing = strings.Join(timing, "; ")
	if result.Serving = serving(warm, workload); result.Serving != nil {
		result.Details = append(result.Details, servingDetails(result.Serving)...)
	}
}

func serving(warm []*records.Generation, workload *records.Workload) *records.Serving {
	var speeds, firsts, gaps []float64
	for _, g := range warm {
		if g.Stream == nil {
			continue
		}
		if firsts = append(firsts, g.Stream.First-g.Stream.Sent); g.DecodeSeconds > 0 {
			speeds = append(speeds, float64(timedTokens(g, workload))/g.DecodeSeconds)
		}
		for _, gap := range g.Stream.Gaps {
			gaps = append(gaps, float64(gap)/1e6)
		}
	}
	speed, err := stats.Median(speeds)
	if err != nil {
		return nil
	}
	s := &records.Serving{Concurrency: max(workload.Concurrency, 1), RequestTokensPerSecond: speed, FirstToken: percentiles(firsts)}
	if gaps != nil {
		s.BetweenTokens = new(percentiles(gaps))
	}
	return s
}

// percentiles goes by the nearest rank, so that each is a time that was seen.
func percentiles(times []float64) records.Percentiles {
	at := func(percent float64) float64 {
		time, _ := stats.PercentileNearestRank(times, percent) // fails only on no input
		return time
	}
	return records.Percentiles{P50: at(50), P90: at(90), P99: at(99)}
}

func servingDetails(s *records.Serving) (details []records.Detail) {
	add := func(label string, p records.Percentiles) {
		details = append(details, records.Detail{Label: label, Value: fmt.Sprintf("p50 %.2f ms, p90 %.2f ms, p99 %.2f ms", 1e3*p.P50, 1e3*p.P90, 1e3*p.P99)})
	}
	if s.Concurrency > 1 {
		details = append(details, records.Detail{Label: "one request", Value: fmt.Sprintf("%.1f tok/s", s.RequestTokensPerSecond)})
	}
	if add("first token", s.FirstToken); s.BetweenTokens != nil {
		add("between tokens", *s.BetweenTokens)
	}
	return details
}

// busySeconds returns for how long at least one of the generations was decoding, as the client saw it.
func busySeconds(generations []*records.Generation) (seconds float64) {
	var spans [][2]float64
	for _, g := range generations {
		if g.Stream != nil {
			spans = append(spans, [2]float64{g.Stream.Last - g.DecodeSeconds, g.Stream.Last})
		}
	}
	slices.SortFunc(spans, func(a, b [2]float64) int { return cmp.Compare(a[0], b[0]) })
	var end float64
	for i, span := range spans {
		if i == 0 || span[0] > end {
			end = span[0]
		}
		seconds, end = seconds+max(span[1]-end, 0), max(end, span[1])
	}
	return seconds
}

// warnOfUnfairness names the pairs of arms whose ratio does not mean what it seems to.
func (j *judge) warnOfUnfairness() {
	j.warnOfSameness()
	var with, without string
	for i, arm := range j.campaign.Arms {
		if result := j.verdict.Arms[i]; strings.HasPrefix(result.Timing, includesPrefill) {
			with = arm.Name
		} else if result.TokensPerSecond != nil {
			without = arm.Name
		}
	}
	if with != "" && without != "" {
		j.warn("the timing of %s includes prefill and that of %s does not, so their ratio is unfair to %[1]s", with, without)
	}
}
