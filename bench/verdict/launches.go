package verdict

import (
	"slices"

	"github.com/capbench/capbench/records"
)

// witnessedLegs returns the arm's legs under the witness that came to an end of their own.
func (j *judge) witnessedLegs(arm records.Arm) (legs []*records.Leg) {
	for i := range j.legs {
		if leg := &j.legs[i]; leg.Arm == arm.Name && leg.Witness != nil && !leg.Interrupted {
			legs = append(legs, leg)
		}
	}
	return legs
}

// countWitnessLegs returns how many legs the witness is known to need for the arm, and how many of those it has had.
func (j *judge) countWitnessLegs(arm records.Arm) (planned, done int) {
	legs := j.witnessedLegs(arm)
	switch {
	case !arm.Witness:
		return 0, 0
	case slices.ContainsFunc(legs, func(leg *records.Leg) bool { return leg.Witness.Final }):
		return 1, 1
	case j.firstRules():
		return 2, min(len(legs), 2)
	}
	return 1, 0
}

// launches returns what the witness counted in the arm's warm repeats. Without a count it says why, if one was wanted.
func (j *judge) launches(arm records.Arm) (counted *records.Launches, whyNot string) {
	var cold, whole *records.Leg
	whyNot = arm.NoWitness
	for _, leg := range j.witnessedLegs(arm) {
		if leg.Witness.Unknown != "" {
			whyNot = leg.Witness.Unknown
			continue
		}
		if cold == nil || len(leg.Generations) <= len(cold.Generations) {
			cold = leg
		}
		if whole == nil || len(leg.Generations) >= len(whole.Generations) {
			whole = leg
		}
	}
	var warm []records.Generation
	switch {
	case whole == nil || len(j.campaign.Workloads) == 0:
		return nil, whyNot
	case whole.Witness.Warm != nil:
		counted, warm = withinOneLeg(whole, max(j.campaign.Workloads[0].Warmup, 1))
	case cold != whole:
		counted, warm = betweenTwoLegs(cold, whole)
	default:
		return nil, whyNot
	}
	for i := range warm {
		counted.Steps += steps(&warm[i], &j.campaign.Workloads[0])
	}
	if counted.Steps <= 0 {
		return nil, "no warm repeat had a decode step"
	}
	counted.GraphsPerToken = float64(counted.Graphs) / float64(counted.Steps)
	counted.KernelsPerToken = float64(counted.Kernels) / float64(counted.Steps)
	return counted, ""
}

// withinOneLeg is for an engine that showed where its warm requests began.
func withinOneLeg(leg *records.Leg, warmup int) (*records.Launches, []records.Generation) {
	seen := leg.Witness.Warm
	counted := &records.Launches{Graphs: seen.Graphs, Kernels: seen.Kernels, Captures: seen.Captures}
	warm := slices.DeleteFunc(slices.Clone(leg.Generations), func(g records.Generation) bool { return g.Repeat < warmup })
	if claimed, known := legReplays(&records.Leg{Generations: warm}); known {
		counted.Claimed = &claimed
	} else if leg.Replays != nil {
		// The warm-up cannot have had more replays than the witness saw there.
		counted.Claimed = new(max(*leg.Replays-(leg.Witness.Graphs-seen.Graphs), 0))
	}
	return counted, warm
}

// betweenTwoLegs takes the leg that only warmed up from the one that went on, which leaves the warm repeats.
func betweenTwoLegs(cold, whole *records.Leg) (*records.Launches, []records.Generation) {
	counted := &records.Launches{
		Graphs: max(whole.Witness.Graphs-cold.Witness.Graphs, 0), Kernels: max(whole.Witness.Kernels-cold.Witness.Kernels, 0),
		Captures: max(whole.Witness.Captures-cold.Witness.Captures, 0),
	}
	before, knownBefore := legReplays(cold)
	if after, known := legReplays(whole); known && knownBefore {
		counted.Claimed = new(max(after-before, 0))
	}
	return counted, whole.Generations[len(cold.Generations):]
}
