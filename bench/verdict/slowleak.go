package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// A creep is the growth of an arm's device memory over all the workloads in which it rose throughout.
type creep struct {
	workloads []string
	requests  int
	bytes     int64
}

func creepOf(all []growth) (c creep) {
	for _, g := range all {
		if g.even && g.bytes > 0 && g.leg.RoughMemory == "" {
			c.workloads = append(c.workloads, g.leg.Workload)
			c.requests += g.requests
			c.bytes += g.bytes
		}
	}
	c.workloads = slices.Compact(c.workloads)
	return c
}

// isSlowLeak finds a leak that is too slow for any one workload, such as a few kB with each replay. It takes an engine's
// exact figure, and another arm whose own stands all but still.
func (j *judge) isSlowLeak(arm records.Arm, c creep) bool {
	const fewestWorkloads = 3
	if arm.Loop != "" || len(c.workloads) < fewestWorkloads || c.bytes < leakBytes {
		return false
	}
	return slices.ContainsFunc(j.campaign.Arms, func(other records.Arm) bool { return j.standsStill(other, c) })
}

// standsStill reports whether an arm grew by under a tenth of a creep, in the same workloads.
func (j *judge) standsStill(arm records.Arm, c creep) bool {
	var bytes int64
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		if !slices.Contains(c.workloads, workload.Name) {
			continue
		}
		growths := j.growths(arm.Name, workload)
		if len(growths) == 0 {
			return false
		}
		for _, g := range growths {
			bytes += max(g.bytes, 0)
		}
	}
	return 10*bytes < c.bytes
}

func (c creep) describe(request string) string {
	return fmt.Sprintf("device memory kept growing over %s in %s, by %.1f MB in all",
		plural(c.requests, request), strings.Join(c.workloads, ", "), float64(c.bytes)/1e6)
}
