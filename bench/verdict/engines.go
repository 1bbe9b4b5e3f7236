package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/capbench/capbench/records"
)

// describeEngine adds what is particular to an outside engine: its build, what its clock covers, and its latencies.
func (j *judge) describeEngine(arm records.Arm, result *records.ArmResult) {
	if arm.Version != "" {
		result.Details = append(result.Details, records.Detail{Label: "version", Value: arm.Version})
	}
	workload := j.campaign.TimedWorkload()
	if workload == nil {
		return
	}
	warm := j.warmGenerations(arm, workload)
	var timing []string
	if j.includesPrefill(arm) {
		timing = append(timing, "includes prefill")
	}
	if workload.Concurrency > 1 {
		timing = append(timing, fmt.Sprintf("total of %d requests in flight", workload.Concurrency))
	}
	result.Timing = strings.Join(timing, "; ")
	if j.campaign.Task != records.Generate {
		return
	}
	result.Serving = serving(warm, workload)
	if result.Serving != nil {
		j.measureLoad(arm, workload, result.Serving)
		result.Details = append(result.Details, servingDetails(result.Serving)...)
	}
	result.Details = append(result.Details, bucketDetails(warm)...)
}

// measureLoad finds how many requests an arm really had at once, while it had any.
func (j *judge) measureLoad(arm records.Arm, workload *records.Workload, s *records.Serving) {
	if workload.Concurrency <= 1 || j.firstRules() {
		return
	}
	var inFlight, decoding []float64
	for _, leg := range j.soundLegs(arm.Name, workload) {
		_, warm := byWarmth(leg, workload)
		inFlight = append(inFlight, meanOverlap(spansOf(warm, requestStart)))
		decoding = append(decoding, meanOverlap(spansOf(warm, decodeStart)))
	}
	s.InFlight, s.Decoding = median(inFlight), median(decoding)
	switch stated := float64(workload.Concurrency); {
	case s.InFlight < 0.75*stated:
		j.warn("%s had only %.1f of %d requests in flight on average: raise repeat, so that the last answers count for less", arm.Name, s.InFlight, workload.Concurrency)
	case s.Decoding <= 0.5*stated:
		j.warn("%s decoded only %.1f of its %d requests at once on average, while the rest waited: see whether the engine has that many slots", arm.Name, s.Decoding, workload.Concurrency)
	}
}

func serving(warm []*records.Generation, workload *records.Workload) *records.Serving {
	var speeds, firsts, gaps []float64
	for _, g := range warm {
		if g.Stream == nil {
			continue
		}
		firsts = append(firsts, g.Stream.First-g.Stream.Sent)
		if g.DecodeSeconds > 0 {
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
	if s.InFlight > 0 {
		details = append(details, records.Detail{Label: "in flight", Value: fmt.Sprintf("%.1f on average, %.1f of them decoding", s.InFlight, min(s.Decoding, s.InFlight))})
	}
	if s.Concurrency > 1 {
		details = append(details, records.Detail{Label: "one request", Value: fmt.Sprintf("%.1f tok/s", s.RequestTokensPerSecond)})
	}
	add("first token", s.FirstToken)
	if s.BetweenTokens != nil {
		add("between tokens", *s.BetweenTokens)
	}
	return details
}

func requestStart(g *records.Generation) float64 { return g.Stream.Sent }

func decodeStart(g *records.Generation) float64 { return g.Stream.Last - g.DecodeSeconds }

// spansOf returns the time from each streamed generation's start to its last token, earliest first.
func spansOf(generations []*records.Generation, start func(*records.Generation) float64) (spans [][2]float64) {
	for _, g := range generations {
		if g.Stream != nil {
			spans = append(spans, [2]float64{start(g), g.Stream.Last})
		}
	}
	slices.SortFunc(spans, func(a, b [2]float64) int { return cmp.Compare(a[0], b[0]) })
	return spans
}

// busySeconds returns for how long at least one of the spans lasted.
func busySeconds(spans [][2]float64) (seconds float64) {
	var end float64
	for i, span := range spans {
		if i == 0 || span[0] > end {
			end = span[0]
		}
		seconds, end = seconds+max(span[1]-end, 0), max(end, span[1])
	}
	return seconds
}

func meanOverlap(spans [][2]float64) (mean float64) {
	busy := busySeconds(spans)
	if busy <= 0 {
		return 0
	}
	for _, span := range spans {
		mean += (span[1] - span[0]) / busy
	}
	return mean
}
