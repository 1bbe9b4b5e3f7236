package verdict

import (
	"cmp"
	"slices"

	"github.com/capbench/capbench/records"
)

// roughLeakBytes is the least growth that counts in a figure that holds more than the engine's device memory.
const roughLeakBytes = 8 << 20

// checkGrowth judges an arm's memory over every workload that samples it.
func (j *judge) checkGrowth(arm records.Arm) {
	check, request := records.Check{Gate: records.GateMemory, Arm: arm.Name}, j.nouns().request
	var all []growth
	asked, requests, most, doubt := false, 0, int64(0), ""
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		asked = asked || workload.Memory && workload.Repeat*len(workload.Waves()) > fewestSamples && j.finishedLegs(arm.Name, workload) != nil
		all = append(all, j.growths(arm.Name, workload)...)
	}
	for _, g := range all {
		requests, most = requests+g.requests, max(most, g.bytes)
		// On a CPU the built-in engine counts its heap too, which keeps a plan for each length of a prompt's last piece.
		rough := g.leg.RoughMemory != "" || g.newShapes && arm.Loop != "" && !j.countsWholeCard(arm)
		switch {
		case !g.steady || g.bytes < leakBytes || rough && (g.bytes < roughLeakBytes || !g.even):
		case rough && !j.outgrowsAnother(g):
			doubt = g.describe(request) + "; no arm did much better, so it may be a cache"
			if arm.Server != nil {
				doubt += ": to judge device memory alone, set server.memory_metric"
			}
		case stoodStillAfter(g, all) && j.grewInEveryArm(g):
			doubt = g.describe(request) + "; it did so in every arm and later stood still, so it may be a cache that filled up"
		case !g.even && j.countsWholeCard(arm):
			doubt = g.describe(request) + "; it did so by fits and starts, and the figure is that of the whole card: run again with no other program on it"
		default:
			j.add(check, records.Fail, "leak: %s", g.describe(request))
			return
		}
	}
	switch slow := creepOf(all); {
	case j.isSlowLeak(arm, slow):
		j.add(check, records.Fail, "leak: %s", slow.describe(request))
	case doubt != "":
		j.add(check, records.Unchecked, "%s", doubt)
	case requests > 0:
		j.add(check, records.Pass, "no steady growth over %s (at most %+.1f MB after warm-up)", plural(requests, request), float64(most)/1e6)
	case asked:
		j.add(check, records.Unchecked, "the engine did not report device memory, or too seldom to judge")
	}
}

// countsWholeCard reports whether an arm's figure includes every process on its device, as a built-in arm's on a GPU does.
func (j *judge) countsWholeCard(arm records.Arm) bool {
	return arm.Loop != "" && j.campaign.DeviceOf(arm).Name != "cpu"
}

// stoodStillAfter reports whether the process that grew later served a whole workload without growing.
func stoodStillAfter(g growth, all []growth) bool {
	process := cmp.Or(g.leg.ProcessOf, g.leg.Number)
	return slices.ContainsFunc(all, func(later growth) bool {
		return later.leg.ProcessOf == process && later.leg.Number > g.leg.Number && later.bytes <= 0
	})
}

// grewInEveryArm reports whether there are other arms, and each grew by at least half as much over the same work.
func (j *judge) grewInEveryArm(g growth) bool {
	asMuch := func(theirs growth) bool { return 2*theirs.bytes >= g.bytes }
	return len(j.campaign.Arms) > 1 && !slices.ContainsFunc(j.campaign.Arms, func(arm records.Arm) bool {
		return !slices.ContainsFunc(j.growths(arm.Name, g.workload), asMuch)
	})
}

// outgrowsAnother reports whether some arm did the same work with far less growth. A server's heap and its caches
// grow too, but alike in every arm.
func (j *judge) outgrowsAnother(g growth) bool {
	return slices.ContainsFunc(j.campaign.Arms, func(other records.Arm) bool {
		return slices.ContainsFunc(j.growths(other.Name, g.workload), func(theirs growth) bool {
			return len(theirs.leg.Generations) >= len(g.leg.Generations) && g.bytes >= 2*max(theirs.bytes, 0)+roughLeakBytes
		})
	})
}
