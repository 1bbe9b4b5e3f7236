package verdict

import (
	"cmp"

	"github.com/capbench/capbench/records"
)

// checkWorkOutside finds an arm that launches a graph in every step, and does most of the step's work beside it. Its
// count of graph launches is then no proof. Piecewise graphs leave far less than half of the kernels outside.
func (j *judge) checkWorkOutside() {
	const (
		fewKernels = 10 // in an eager step, so that a handful left for sampling cannot be half
		fewSteps   = 8  // in a request, so that its eager steps cannot be
	)
	if j.firstRules() || len(j.campaign.Workloads) == 0 || j.campaign.Workloads[0].Concurrency > 1 {
		return
	}
	for i, arm := range j.campaign.Arms {
		own := j.verdict.Arms[i].Launches
		if !arm.Replays.MustReplay() || own == nil || own.Graphs == 0 || own.Steps < fewSteps*j.witnessedDemand(arm, own.Steps).requests {
			continue
		}
		var eager *records.ArmResult
		var most float64 // the share of an eager step's kernels that the graph took over
		for k, other := range j.campaign.Arms {
			result := &j.verdict.Arms[k]
			if result.Launches == nil || result.Launches.Graphs > 0 || other.Digest != arm.Digest || j.campaign.ModelOf(other) != j.campaign.ModelOf(arm) {
				continue
			}
			// Both counts include the prefill, which their difference does not.
			inAStep := cmp.Or(result.PerToken[records.Kernels], result.Launches.KernelsPerToken)
			if share := (result.Launches.KernelsPerToken - own.KernelsPerToken) / inAStep; inAStep >= fewKernels && (eager == nil || share > most) {
				eager, most = result, share
			}
		}
		if eager != nil && most < 0.5 {
			j.add(records.Check{Gate: records.GateReplays, Arm: arm.Name}, records.Unchecked,
				"replay unverified: %s launches graphs, but also %.1f kernels a %s where %s launches %.1f, so most of a step is outside them",
				arm.Name, own.KernelsPerToken, j.nouns().step, eager.Name, eager.Launches.KernelsPerToken)
		}
	}
}
