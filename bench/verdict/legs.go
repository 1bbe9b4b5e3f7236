package verdict

import (
	"maps"
	"slices"

	"github.com/capbench/capbench/records"
)

// Paired returns the legs that count for speed: the sound ones of each triple's last attempt. The others of an
// earlier attempt ran beside legs that are lost, at another time.
func Paired(legs []records.Leg) (paired []*records.Leg) {
	last := lastAttempts(legs)
	for i := range legs {
		if leg := &legs[i]; leg.Triple > 0 && leg.Attempt == last[leg.Triple] && leg.Error == "" {
			paired = append(paired, leg)
		}
	}
	return paired
}

func lastAttempts(legs []records.Leg) map[int]int {
	last := map[int]int{}
	for i := range legs {
		last[legs[i].Triple] = max(last[legs[i].Triple], legs[i].Attempt)
	}
	return last
}

// finishedLegs returns the legs in which arm ran the workload to its end, on its own tokens, in any attempt.
func (j *judge) finishedLegs(arm string, workload *records.Workload) (legs []*records.Leg) {
	for i := range j.legs {
		if leg := &j.legs[i]; leg.Arm == arm && leg.Workload == workload.Name && leg.Ordinary() && leg.Error == "" {
			legs = append(legs, leg)
		}
	}
	return legs
}

// soundLegs returns the finished legs that no later attempt at their triple has replaced.
func (j *judge) soundLegs(arm string, workload *records.Workload) []*records.Leg {
	last := lastAttempts(j.legs)
	return slices.DeleteFunc(j.finishedLegs(arm, workload), func(leg *records.Leg) bool { return leg.Triple > 0 && leg.Attempt != last[leg.Triple] })
}

// checkLegs reports whether every leg that was planned ran to its end, in some attempt.
func (j *judge) checkLegs() (complete bool) {
	planned, done := j.countLegs()
	complete = done == planned
	for i := range j.legs {
		leg := &j.legs[i]
		switch check := (records.Check{Gate: records.GateLegs, Arm: leg.Arm}); {
		case leg.Error == "":
		case j.wasRunAgain(i) && leg.Interrupted:
			j.warn("leg %d (%s) was interrupted, and the campaign was resumed (log: %s)", leg.Number, leg.Arm, leg.Log)
		case j.wasRunAgain(i):
			j.warn("%s failed in an earlier attempt, and was run again. Leg %d: %s (log: %s)", leg.Arm, leg.Number, leg.Error, leg.Log)
		case leg.Witness != nil && !leg.Interrupted:
			j.warn("%s failed under the witness. Leg %d: %s (log: %s)", leg.Arm, leg.Number, leg.Error, leg.Log)
		default:
			complete = false
			j.add(check, records.Fail, "leg %d: %s (log: %s)", leg.Number, leg.Error, leg.Log)
		}
	}
	j.warnOfLostLegs()
	if done < planned {
		j.add(records.Check{Gate: records.GateLegs}, records.Unchecked, "only %d of %d legs finished", done, planned)
	}
	return complete
}

// checkWhole reports whether the record has all that ran. A leg or a generation that is gone may be the one that failed.
func (j *judge) checkWhole(all []records.Leg) (whole bool) {
	if j.firstRules() {
		return true
	}
	for i := range all {
		leg := &all[i]
		at := slices.IndexFunc(j.campaign.Workloads, func(w records.Workload) bool { return w.Name == leg.Workload })
		asked := 0
		if at >= 0 && leg.Ordinary() && leg.Error == "" && leg.LeftOut == "" {
			asked = j.campaign.Workloads[at].Repeat * len(j.campaign.Workloads[at].Prompts)
		}
		switch check := (records.Check{Gate: records.GateLegs}); {
		case leg.Number > len(all):
			j.add(check, records.Unchecked, "leg %d ran, but the record has only %s", leg.Number, plural(len(all), "leg"))
			return false
		case len(leg.Generations) < asked:
			j.add(check, records.Unchecked, "leg %d has only %d of its %d generations", leg.Number, len(leg.Generations), asked)
			return false
		}
	}
	return true
}

// warnOfLostLegs names the triples that were run again although no leg of theirs says why.
func (j *judge) warnOfLostLegs() {
	last := lastAttempts(j.legs)
	for _, leg := range j.legs {
		if leg.Error != "" {
			delete(last, leg.Triple)
		}
	}
	for _, triple := range slices.Sorted(maps.Keys(last)) {
		if triple > 0 && last[triple] > 1 {
			j.warn("capbench was stopped in the middle of triple %d, which was run again whole", triple)
		}
	}
}

func (j *judge) countLegs() (planned, done int) {
	triples := Triples(j.campaign, j.legs)
	for _, arm := range j.campaign.Arms {
		for i := range j.campaign.Workloads {
			workload := &j.campaign.Workloads[i]
			want := workload.Processes
			if workload.Timed {
				want = triples
			}
			if workload.Runs(arm) && !j.wasLeftOut(arm.Name, workload) {
				planned, done = planned+want, done+min(want, len(j.soundLegs(arm.Name, workload)))
			}
		}
		needed, had := j.countWitnessLegs(arm)
		planned, done = planned+needed, done+had
	}
	return planned, done
}

// wasRunAgain reports whether a later leg did the job of the one at index i.
func (j *judge) wasRunAgain(i int) bool {
	leg := &j.legs[i]
	return slices.ContainsFunc(j.legs[i+1:], func(later records.Leg) bool {
		return later.Arm == leg.Arm && later.Workload == leg.Workload && later.Triple == leg.Triple && later.Follows == leg.Follows &&
			later.Ordinary() == leg.Ordinary() && (later.Witness == nil) == (leg.Witness == nil) &&
			(leg.Witness == nil || later.Attempt > leg.Attempt)
	})
}
