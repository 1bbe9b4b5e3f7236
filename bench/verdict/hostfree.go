package verdict

import (
	"fmt"

	"github.com/capbench/capbench/records"
)

// hostCounters are those that a host-free step leaves at zero.
var hostCounters = []records.Counter{records.Waits, records.ToHost, records.ToDevice}

// hostWork adds them up, and reports whether all are known.
func hostWork(get func(records.Counter) (float64, bool)) (total float64, whole bool) {
	whole = true
	for _, counter := range hostCounters {
		value, known := get(counter)
		if known {
			total += value
		}
		whole = whole && known
	}
	return total, whole
}

// ownHostWork is what an engine says of its waits and copies, in the warm generations of every workload.
type ownHostWork struct {
	steps, unknown int
	first          string // generation that had any
}

func (j *judge) ownHostWork(arm records.Arm) (own ownHostWork) {
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		for _, leg := range j.finishedLegs(arm.Name, workload) {
			for _, g := range warmGenerations(leg, workload) {
				total, whole := hostWork(func(counter records.Counter) (float64, bool) { return ownCount(g, counter) })
				if whole {
					own.steps += steps(g, workload)
				} else {
					own.unknown += steps(g, workload)
				}
				if total > 0 && own.first == "" {
					own.first = fmt.Sprintf("leg %d (%s) has %s in the %s of repeat %d of prompt %d",
						leg.Number, leg.Workload, hostWords(g.DecodeCounts), plural(steps(g, workload), "step"), g.Repeat, g.Prompt)
				}
			}
		}
	}
	return own
}

// checkHostFree fails an arm if either the witness or its engine counts a wait or a copy.
func (j *judge) checkHostFree(arm records.Arm, seen records.Profile) {
	if arm.HostFree != records.HostFreeRequired {
		return
	}
	own := j.ownHostWork(arm)
	witnessed, whole := hostWork(func(counter records.Counter) (float64, bool) {
		value, known := seen.PerToken[counter]
		return value, known
	})
	// Steps that were found by the clock may take in a little of a prefill, but not something in every other pass.
	certain := !seen.Approximate || witnessed*float64(max(j.campaign.Workloads[0].Concurrency, 1)) >= 0.5
	ownIsWhole := own.steps > 0 && own.unknown == 0

	check := records.Check{Gate: records.GateHostFree, Arm: arm.Name}
	switch {
	case witnessed > 0 && certain:
		j.add(check, records.Fail, "it must be host-free, but the witness counted %s for each %s", hostWords(seen.PerToken), j.nouns().step)
	case own.first != "":
		j.add(check, records.Fail, "it must be host-free, but %s", own.first)
	case whole && witnessed == 0:
		j.add(check, records.Pass, "the witness saw no wait and no copy in the warm steps")
	case witnessed > 0 && (arm.Loop == "" || !ownIsWhole):
		j.add(check, records.Unchecked, "the witness counted %s for each token, but could not tell the steps exactly from the prefill", hostWords(seen.PerToken))
	case ownIsWhole:
		j.add(check, records.Pass, "no wait and no copy in %s, by the engine's own count", plural(own.steps, "warm step"))
	case own.steps+own.unknown == 0:
		j.add(check, records.Unchecked, "no decode step ran")
	case arm.Loop != "":
		j.add(check, records.Unchecked, "this device does not count its waits and copies")
	default:
		j.add(check, records.Fail, "it must be host-free, but its waits and copies are unknown: the engine gave no decode_counts, and %s", seen.Unknown)
	}
}
