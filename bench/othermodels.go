package bench

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// mostModels is how many of a server's further models get a workload.
const mostModels = 32

// addModels plans, once, for the further models that a server lists. They come before the longest prompts.
func (r *run) addModels(leg *records.Leg, names []string) {
	allServers := !slices.ContainsFunc(r.arms, func(arm *plannedArm) bool { return arm.Server == nil })
	planned := slices.ContainsFunc(r.entry.Legs, func(leg records.Leg) bool { return leg.Adds != nil })
	if len(names) == 0 || planned || r.Campaign.Task != records.Generate || r.Campaign.Battery == nil || !allServers {
		return
	}
	slices.Sort(names)
	if len(names) > mostModels {
		r.env.Progress.Note(fmt.Sprintf("The server lists %d further models: the battery tries the first %d", len(names), mostModels))
	}
	leg.Adds, _ = r.battery.Models(names[:min(len(names), mostModels)]) // a server refuses nothing beforehand
	r.enqueue(recorded(leg.Adds))
	r.total += len(leg.Adds) * len(r.arms)
}

func (r *run) enqueue(workloads []records.Workload) {
	at := slices.IndexFunc(r.untimed, func(w *records.Workload) bool { return beginsLatePart(w) || !isShared(w) })
	if at < 0 {
		at = len(r.untimed)
	}
	for i := range workloads {
		r.untimed = slices.Insert(r.untimed, at+i, &workloads[i])
		r.budgeted[workloads[i].Name] = true
	}
}
