package verdict

import (
	"cmp"
	"maps"

	"github.com/montanaflynn/stats"

	"github.com/capbench/capbench/records"
)

// sayWhy says where each arm's time goes and what its capture costs, and holds it to its rule on being host-free.
// It comes after the arms' speeds and replays.
func (j *judge) sayWhy() {
	if j.firstRules() || len(j.campaign.Workloads) == 0 {
		return
	}
	for i, arm := range j.campaign.Arms {
		result, seen := &j.verdict.Arms[i], j.profile(arm)
		result.PerToken = j.perToken(arm, seen)
		result.LongestKernels, result.OutsideGraph = seen.Longest, seen.Outside
		if busy := result.PerToken[records.BusySeconds]; busy > 0 {
			result.ForetoldTokensPerSecond = new(1 / busy)
		}
		j.checkHostFree(arm, seen)
		result.Startup = j.startup(arm)
	}
	for i, arm := range j.campaign.Arms {
		result := &j.verdict.Arms[i]
		result.Capture = j.captureCost(arm, result)
		result.Details = append(result.Details, j.explanation(arm, result)...)
	}
}

// profile returns what the witness saw of the arm's steps. If that is nothing, it says why.
func (j *judge) profile(arm records.Arm) records.Profile {
	seen := records.Profile{Unknown: cmp.Or(arm.NoWitness, "no witness watched it")}
	for _, leg := range j.witnessedLegs(arm) {
		if leg.Witness.Profile != nil {
			return *leg.Witness.Profile
		}
		seen.Unknown = cmp.Or(leg.Witness.Unknown, "its legs under the witness did not finish")
	}
	return seen
}

// perToken takes each counter from the witness, or else from the engine. It returns nil if none is known.
func (j *judge) perToken(arm records.Arm, seen records.Profile) records.Counts {
	counts := j.ownPerToken(arm)
	if !seen.Approximate || len(counts) == 0 {
		maps.Copy(counts, seen.PerToken)
	} else if busy, known := seen.PerToken[records.BusySeconds]; known {
		counts[records.BusySeconds] = busy
	}
	if j.campaign.DeviceOf(arm).Simulated || j.campaign.Task == records.Decide { // whose passes differ in length
		delete(counts, records.BusySeconds)
	}
	if len(counts) == 0 {
		return nil
	}
	return counts
}

// ownPerToken returns the engine's own counts in the first workload. Like a speed, each is the median of its legs.
func (j *judge) ownPerToken(arm records.Arm) records.Counts {
	workload := &j.campaign.Workloads[0]
	counts := records.Counts{}
	for _, counter := range records.StepCounters() {
		var legs []float64
		for _, leg := range j.soundLegs(arm.Name, workload) {
			if value, known := perStep(leg, workload, counter); known {
				legs = append(legs, value)
			}
		}
		if middle, err := stats.Median(legs); err == nil {
			counts[counter] = middle
		}
	}
	return counts
}

// perStep returns a counter's mean in a leg's warm steps. For time it is the median of the repeats, as for speed.
func perStep(leg *records.Leg, workload *records.Workload, counter records.Counter) (float64, bool) {
	totals, stepsOf := map[int]float64{}, map[int]int{} // by repeat
	for _, g := range warmGenerations(leg, workload) {
		value, known := ownCount(g, counter)
		if !known {
			return 0, false
		}
		repeat := g.Repeat
		if counter != records.BusySeconds {
			repeat = 0
		}
		totals[repeat] += value
		stepsOf[repeat] += steps(g, workload)
	}
	var means []float64
	for repeat, total := range totals {
		if stepsOf[repeat] > 0 {
			means = append(means, total/float64(stepsOf[repeat]))
		}
	}
	middle, err := stats.Median(means)
	return middle, err == nil
}

// ownCount takes a figure that cannot be true for unknown.
func ownCount(g *records.Generation, counter records.Counter) (float64, bool) {
	const most = 1e15
	value, known := g.DecodeCounts[counter]
	if counter == records.BusySeconds && (value < 1e-9 || value > 1.1*g.DecodeSeconds) {
		return 0, false
	}
	return value, known && value >= 0 && value <= most
}

// warmGenerations returns all of a leg's if it has no warm one.
func warmGenerations(leg *records.Leg, workload *records.Workload) []*records.Generation {
	var all, warm []*records.Generation
	for i := range leg.Generations {
		all = append(all, &leg.Generations[i])
		if isWarm(leg, i, workload) {
			warm = append(warm, &leg.Generations[i])
		}
	}
	if warm == nil {
		return all
	}
	return warm
}

// replays reports whether the arm replays, as far as is known.
func replays(arm records.Arm, result *records.ArmResult) bool {
	if graphs, known := result.PerToken[records.Graphs]; known {
		return graphs > 0
	}
	if result.Replays != nil {
		return *result.Replays > 0
	}
	return arm.Replays.MustReplay()
}

// idleShare returns the part of a token's time in which the device has nothing to do. The busy time may come from
// another leg than the speed, so the share can be negative.
func idleShare(result *records.ArmResult) (float64, bool) {
	busy, known := result.PerToken[records.BusySeconds]
	if !known || result.TokensPerSecond == nil {
		return 0, false
	}
	return 1 - busy**result.TokensPerSecond, true
}
