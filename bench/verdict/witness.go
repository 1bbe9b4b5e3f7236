package verdict

import (
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// checkWitness holds what the driver was asked for to the arm's rule, and to the engine's own claim.
func (j *judge) checkWitness(arm records.Arm, result *records.ArmResult) (witnessed bool, whyNot string) {
	check := records.Check{Gate: records.GateReplays, Arm: arm.Name}
	l, whyNot := j.launches(arm)
	launched := j.anyGraphLaunch(arm)
	if arm.Replays == records.ReplaysForbidden && launched != nil && (l == nil || l.Graphs == 0) && !j.firstRules() {
		j.add(check, records.Fail, "replay is forbidden, but the witness counted %d graph launches in leg %d", launched.Witness.Graphs, launched.Number)
	}
	if l == nil {
		return false, whyNot
	}
	seen := fmt.Sprintf("the witness counted %d graph launches in %s", l.Graphs, plural(l.Steps, "warm step"))
	perToken := fmt.Sprintf("%.2f graph and %.1f kernel launches a %s, by the witness", l.GraphsPerToken, l.KernelsPerToken, j.nouns().step)
	if l.Claimed != nil {
		seen += fmt.Sprintf(", where the engine claims %s", plural(*l.Claimed, "replay"))
		perToken += fmt.Sprintf("; the engine claims %.2f replays", float64(*l.Claimed)/float64(l.Steps))
	}
	result.Launches, result.Details = l, append(result.Details, records.Detail{Label: "launches with prefill", Value: perToken})
	if result.Replays == nil && !j.firstRules() {
		result.Replays = &l.Graphs
	}

	d := j.witnessedDemand(arm, l.Steps)
	switch shown := d.shared(&j.campaign.Workloads[0]).shownBy(l.Graphs); {
	case arm.Replays == records.ReplaysForbidden && l.Graphs > 0:
		j.add(check, records.Fail, "replay is forbidden, but %s", seen)
	case shown == fellShort && j.mayBatchEagerly(arm):
		j.add(check, records.Unchecked, "replay unverified: it replays alone, but with %d in flight %s", j.campaign.Workloads[0].Concurrency, seen)
	case arm.Replays.MustReplay() && (shown == fellShort || l.Graphs == 0 && !j.firstRules()):
		j.add(check, j.shortfall(arm, l.Graphs), "%s, under the %d%% required", seen, requiredPercent)
	case l.Claimed != nil && isShort(l.Graphs, *l.Claimed):
		j.add(check, records.Fail, "%s", seen)
	case arm.Replays.MustReplay() && shown == ambiguous:
		j.add(check, records.Unchecked, "replay unverified: %s, which is neither one for each step nor one for each of the %d pieces of the stream", seen, d.passes)
	case arm.Replays.MustReplay() && shown == tooShort && !j.firstRules():
		j.add(check, records.Unchecked, "replay unverified: %s, and %s", seen, tooFewSteps(l.Steps))
	default:
		j.add(check, records.Pass, "%s", seen)
	}
	j.describeCaptures(arm, result, d.requests)
	return true, ""
}

// anyGraphLaunch returns a leg in which the witness saw the arm launch a graph, be it only while it started, or nil.
func (j *judge) anyGraphLaunch(arm records.Arm) *records.Leg {
	for i := range j.legs {
		if leg := &j.legs[i]; leg.Arm == arm.Name && leg.Witness != nil && leg.Witness.Graphs > 0 {
			return leg
		}
	}
	return nil
}

// witnessedDemand takes the steps that the witness saw to be like those of the arm's other legs of the workload.
func (j *judge) witnessedDemand(arm records.Arm, witnessed int) demand {
	workload := &j.campaign.Workloads[0]
	var generations []*records.Generation
	all := 0
	for _, s := range slices.Concat(j.allSamples(arm.Name, workload)...) {
		generations = append(generations, s.Generation)
		all += steps(s.Generation, workload)
	}
	if all == 0 {
		return demand{steps: witnessed, passes: witnessed}
	}
	return j.demandOf(arm, workload, generations...).scaled(all, witnessed)
}

// describeCaptures tells a capture in every request, which is how some engines work, from one that warming up would
// have kept off the clock.
func (j *judge) describeCaptures(arm records.Arm, result *records.ArmResult, requests int) {
	l, slots := result.Launches, max(j.campaign.Workloads[0].Concurrency, 1)
	graphs := int(math.Ceil(l.GraphsPerToken * float64(slots)))
	switch {
	case l.Captures == 0:
	case requests == 0 || l.Captures*slots < requests: // those in flight together share a capture
		j.warn("%s began %s after its warm-up, which is on the clock: raise warmup, or see why it captures again", arm.Name, plural(l.Captures, "capture"))
	case l.Captures <= graphs*(eagerSteps*requests+l.Steps/stepsAShape):
		result.Details = append(result.Details, records.Detail{
			Label: "captures", Value: fmt.Sprintf("%d in %s: it captures again in each, and its speed includes that", l.Captures, plural(requests, "warm request")),
		})
	default:
		j.warn("%s began %s in %s, so it keeps capturing as it decodes: see what changes its graph", arm.Name, plural(l.Captures, "capture"), plural(requests, "warm request"))
	}
}

// stepsAShape is how often an engine may capture again as its context grows: llama.cpp pads it to 256 tokens.
const stepsAShape = 256
