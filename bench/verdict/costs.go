package verdict

import (
	"math"

	"github.com/montanaflynn/stats"

	"github.com/capbench/capbench/records"
)

// medianOf returns nil for no values.
func medianOf(values []float64) *float64 {
	middle, err := stats.Median(values)
	if err != nil {
		return nil
	}
	return &middle
}

// startup returns nil if the engine reported none of it.
func (j *judge) startup(arm records.Arm) *records.Startup {
	workload := &j.campaign.Workloads[0]
	var ready, cold, warm []float64
	add := func(list *[]float64, seconds float64) {
		if seconds > 0 {
			*list = append(*list, seconds)
		}
	}
	for _, leg := range j.soundLegs(arm.Name, workload) {
		for i := range leg.Generations {
			g := &leg.Generations[i]
			firstToken := g.PrefillSeconds
			if g.Stream != nil && g.Calls == nil {
				firstToken = g.Stream.First - g.Stream.Sent
			}
			if i == 0 {
				add(&ready, g.LoadSeconds)
				add(&cold, firstToken)
			} else if isWarm(leg, i, workload) {
				add(&warm, firstToken)
			}
		}
	}
	if len(ready)+len(cold)+len(warm) == 0 || j.campaign.DeviceOf(arm).Simulated {
		return nil
	}
	return &records.Startup{ReadySeconds: medianOf(ready), ColdFirstTokenSeconds: medianOf(cold), FirstTokenSeconds: medianOf(warm)}
}

// captureCost prefers the engine's own figures, since the witness slows what it watches. It returns nil if no capture
// was timed.
func (j *judge) captureCost(arm records.Arm, result *records.ArmResult) *records.CaptureCost {
	cost := j.ownCaptureCost(arm)
	if seen := j.profile(arm).Capture; cost == nil && seen != nil {
		cost = new(*seen)
	}
	if cost == nil {
		return nil
	}
	if result.Launches != nil {
		cost.AfterWarmup = max(cost.AfterWarmup, result.Launches.Captures)
	}
	if eager := j.fastestEager(arm); eager != nil && result.TokensPerSecond != nil && !j.campaign.DeviceOf(arm).Simulated {
		saved := 1 / *eager.TokensPerSecond - 1 / *result.TokensPerSecond
		if tokens := math.Ceil(cost.Seconds / saved); saved > 0 && tokens < math.MaxInt32 {
			cost.BreakEvenTokens = new(int(tokens))
		}
	}
	return cost
}

// ownCaptureCost is the median of the legs.
func (j *judge) ownCaptureCost(arm records.Arm) *records.CaptureCost {
	workload := &j.campaign.Workloads[0]
	var seconds, bytes []float64
	cost := &records.CaptureCost{}
	for _, leg := range j.soundLegs(arm.Name, workload) {
		own := legCaptureCost(leg, workload)
		if own.Seconds <= 0 {
			continue
		}
		seconds = append(seconds, own.Seconds)
		if own.Bytes != nil {
			bytes = append(bytes, float64(*own.Bytes))
		}
		cost.Graphs, cost.AfterWarmup = max(cost.Graphs, own.Graphs), max(cost.AfterWarmup, own.AfterWarmup)
	}
	if seconds == nil {
		return nil
	}
	cost.Seconds = *medianOf(seconds)
	if middle := medianOf(bytes); middle != nil {
		cost.Bytes = new(int64(*middle))
	}
	return cost
}

func legCaptureCost(leg *records.Leg, workload *records.Workload) (cost records.CaptureCost) {
	var bytes int64
	for i := range leg.Generations {
		g := &leg.Generations[i]
		captures := 0
		if g.Captures != nil {
			captures = max(*g.Captures, 0)
		} else if g.CaptureSeconds > 0 {
			captures = 1
		}
		if i > 0 && isWarm(leg, i, workload) {
			cost.AfterWarmup += captures
			continue
		}
		cost.Graphs += captures
		if g.CaptureSeconds > 0 && g.CaptureSeconds <= leg.Seconds {
			cost.Seconds += g.CaptureSeconds
		}
		if g.CaptureBytes != nil && *g.CaptureBytes >= 0 {
			bytes += *g.CaptureBytes
			cost.Bytes = &bytes
		}
	}
	return cost
}

// fastestEager returns the fastest arm that runs the same model on the same device without replay, or nil.
func (j *judge) fastestEager(like records.Arm) (fastest *records.ArmResult) {
	for i, arm := range j.campaign.Arms {
		result := &j.verdict.Arms[i]
		alike := j.campaign.DeviceOf(arm) == j.campaign.DeviceOf(like) && j.campaign.ModelOf(arm) == j.campaign.ModelOf(like)
		if !alike || arm.Name == like.Name || replays(arm, result) || result.TokensPerSecond == nil {
			continue
		}
		if fastest == nil || *result.TokensPerSecond > *fastest.TokensPerSecond {
			fastest = result
		}
	}
	return fastest
}
