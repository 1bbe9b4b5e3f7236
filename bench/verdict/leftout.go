package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// setAside keeps the legs that were left out apart from the evidence. One that did a part of its workload is both.
func (j *judge) setAside() {
	var evidence []records.Leg
	for _, leg := range j.legs {
		if leg.LeftOut != "" && leg.Error != "" && NoArmCould(j.campaign, j.legs, &leg) {
			leg.Error = ""
		}
		if leg.LeftOut != "" && leg.Error == "" && leg.Witness == nil {
			j.leftOut = append(j.leftOut, leg)
			if len(leg.Generations) == 0 {
				continue
			}
		}
		evidence = append(evidence, leg)
	}
	j.legs = evidence
}

// NoArmCould reports whether every arm gave up where a leg did, or before. The protocol has no way to say that
// a prompt is longer than the context, so this is how that shows.
func NoArmCould(campaign *records.Campaign, legs []records.Leg, spoiled *records.Leg) bool {
	return !slices.ContainsFunc(campaign.Arms, func(arm records.Arm) bool {
		return !slices.ContainsFunc(legs, func(leg records.Leg) bool {
			return leg.Arm == arm.Name && leg.Workload == spoiled.Workload && leg.LeftOut != "" && leg.Error != "" &&
				len(leg.Generations) <= len(spoiled.Generations)
		})
	})
}

// wasLeftOut reports whether arm is excused from the rest of a workload.
func (j *judge) wasLeftOut(arm string, workload *records.Workload) bool {
	return slices.ContainsFunc(j.leftOut, func(leg records.Leg) bool {
		return leg.Arm == arm && leg.Workload == workload.Name && leg.Ordinary()
	})
}

// checkLeftOut names the workloads that did not run whole, together where the reason is the same.
func (j *judge) checkLeftOut() {
	var reasons []string
	workloads := map[string][]string{}
	for _, workload := range j.campaign.Workloads {
		at := slices.IndexFunc(j.leftOut, func(leg records.Leg) bool { return leg.Workload == workload.Name && leg.Ordinary() })
		if at < 0 {
			continue
		}
		what, why := workload.Name, j.leftOut[at].LeftOut
		switch done := j.answeredByAll(&workload); {
		case done == len(workload.Prompts):
			what += " (in part)"
		case done > 0:
			what += fmt.Sprintf(" (after %d of %s)", done, plural(len(workload.Prompts), "request"))
		}
		if workloads[why] == nil {
			reasons = append(reasons, why)
		}
		workloads[why] = append(workloads[why], what)
	}
	for _, why := range reasons {
		j.add(records.Check{Gate: records.GateBattery}, records.Unchecked, "left out %s: %s", strings.Join(workloads[why], ", "), why)
	}
}
