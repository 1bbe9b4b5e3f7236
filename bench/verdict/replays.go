package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// fewestReplays looks at the legs of the first workload, which are the timed ones if any are.
func (j *judge) fewestReplays(arm records.Arm) (fewest *int) {
	if len(j.campaign.Workloads) == 0 {
		return nil
	}
	for _, leg := range j.soundLegs(arm.Name, &j.campaign.Workloads[0]) {
		total, known := legReplays(leg)
		if !known {
			return nil
		}
		if fewest == nil || total < *fewest {
			fewest = &total
		}
	}
	return fewest
}

// checkReplays judges what the engine says, and what the witness saw. Either may stand in for the other.
func (j *judge) checkReplays(arm records.Arm, result *records.ArmResult) {
	t := j.tallyReplays(arm)
	if t.totals > 0 {
		result.Details = append(result.Details, records.Detail{Label: "replays", Value: "the engine's total for each leg, not a count for each " + j.nouns().result})
	}
	witnessed, whyNot := j.checkWitness(arm, result)
	if whyNot != "" {
		whyNot = ", and the witness could not count: " + whyNot
	}
	check, must := records.Check{Gate: records.GateReplays, Arm: arm.Name}, arm.Replays.MustReplay()
	seen := ""
	if arm.Replays == records.ReplaysForbidden {
		seen = j.firstReplay(arm)
	}
	switch {
	case seen != "":
		j.add(check, records.Fail, "replay is forbidden, but %s", seen)
	case must && t.short != "":
		j.add(check, j.shortfall(arm, t.replays), "%s, under the %d%% required%s", t.short, requiredPercent, severalAPass(arm, t))
	case must && t.steps > 0 && t.replays == 0 && t.doubt == "":
		j.add(check, records.Fail, "the engine reports no replay in %s", plural(t.steps, "warm step"))
	case j.needsNoCount(arm):
	case witnessed && (t.counted == 0 || t.unknown > 0 && j.firstRules()):
	case arm.Replays == records.ReplaysRequired && t.unknown > 0 && !witnessed:
		j.add(check, records.Fail, "replay is required, but the engine gave no count for %s%s", plural(t.unknown, "warm "+j.nouns().result), whyNot)
	case t.unknown > 0:
		j.add(check, records.Unchecked, "replay unverified: the engine gave no count for %s%s", plural(t.unknown, "warm "+j.nouns().result), whyNot)
	case t.counted == 0:
		j.add(check, records.Unchecked, "replay unverified: no warm %s ran", j.nouns().result)
	case t.uncountedCold:
		j.add(check, records.Unchecked, "replay unverified: the engine gave no count for a leg's first %ss%s", j.nouns().result, whyNot)
	case must && t.doubt != "" && !witnessed:
		j.add(check, records.Unchecked, "replay unverified: %s%s", t.doubt, whyNot)
	case must && t.shown == 0 && witnessed && !j.firstRules():
	case must && t.shown == 0 && !j.firstRules():
		j.add(check, records.Unchecked, "replay unverified: %s", tooFewSteps(t.steps))
	case whyNot != "":
		j.add(check, records.Unchecked, "the count is the engine's own word%s", whyNot)
	case must && t.totals > 0:
		j.add(check, records.Pass, "the engine's total covers the warm steps in each of %s", plural(t.totals, "leg"))
	case must:
		j.add(check, records.Pass, "%s for %s in %s", plural(t.replays, "replay"), plural(t.steps, "step"), plural(t.counted, "warm "+j.nouns().result))
	case arm.Replays == records.ReplaysForbidden:
		j.add(check, records.Pass, "no replay")
	}
}

// needsNoCount reports whether an arm is excused from the gate: by its file, or by being what another is set against.
func (j *judge) needsNoCount(arm records.Arm) bool {
	held := slices.ContainsFunc(j.campaign.Arms, func(other records.Arm) bool { return other.Replays.MustReplay() })
	return arm.Replays == records.ReplaysAny || arm.Replays == "" && held && !j.firstRules()
}

func tooFewSteps(steps int) string {
	if steps == 0 {
		return "no generation had a decode step"
	}
	return "the generations are too short to tell, since an engine may run two steps of each eagerly: raise max_tokens"
}

// severalAPass names the remedy for a healthy engine whose passes cannot be seen from outside.
func severalAPass(arm records.Arm, t *replayTally) string {
	if arm.Loop != "" || arm.Server != nil || t.replays == 0 || t.shown > 0 {
		return ""
	}
	return " (an engine that makes several tokens in a pass must report its passes)"
}

// firstReplay describes the first replay that the engine reported in any leg of the arm, or is "".
func (j *judge) firstReplay(arm records.Arm) string {
	for i := range j.legs {
		leg := &j.legs[i]
		if leg.Arm != arm.Name || j.firstRules() && (!leg.Ordinary() || leg.Error != "") {
			continue
		}
		counted, other := 0, 0
		for _, g := range leg.Generations {
			own, _ := otherCount(&g)
			counted, other = counted+*cmp.Or(g.Replays, new(0)), other+own
		}
		if hasOnlyTotal(leg) && j.firstRules() {
			counted = *leg.Replays
		} else if !j.firstRules() {
			counted = max(counted, other, *cmp.Or(leg.Replays, new(0)), leg.OtherReplays)
		}
		if counted > 0 {
			return fmt.Sprintf("leg %d (%s) has %s", leg.Number, leg.Workload, plural(counted, "replay"))
		}
	}
	return ""
}
