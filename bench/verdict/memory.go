package verdict

import (
	"slices"

	"github.com/capbench/capbench/records"
)

const (
	// memoryWindows is how many parts a leg's samples are cut into. The first is warm-up, when caches fill.
	memoryWindows = 5
	// leakBytes is the least growth that counts: drivers hand out memory 2 MiB at a time.
	leakBytes = 2 << 20
)

// checkMemory is the first rules' gate. Later ones have checkGrowth.
func (j *judge) checkMemory(arm records.Arm) {
	check := records.Check{Gate: records.GateMemory, Arm: arm.Name}
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		if !workload.Memory {
			continue
		}
		for _, leg := range j.soundLegs(arm.Name, workload) {
			var samples []int64
			for _, g := range leg.Generations {
				if g.MemoryBytes != nil {
					samples = append(samples, *g.MemoryBytes)
				}
			}
			if len(samples) < max(len(leg.Generations), memoryWindows) {
				j.add(check, records.Unchecked, "the engine did not report device memory")
				continue
			}
			growth, steady := memoryGrowth(windowFloors(samples))
			if steady && growth >= leakBytes {
				j.add(check, records.Fail, "leak: device memory kept growing over %d requests, by %.1f MB after warm-up", len(samples), float64(growth)/1e6)
			} else {
				j.add(check, records.Pass, "no steady growth over %d requests (%+.1f MB after warm-up)", len(samples), float64(growth)/1e6)
			}
		}
	}
}

// windowFloors returns the lowest sample of each window after the first, which a passing spike does not move.
func windowFloors(samples []int64) (floors []int64) {
	for window := 1; window < memoryWindows; window++ {
		floors = append(floors, slices.Min(samples[window*len(samples)/memoryWindows:(window+1)*len(samples)/memoryWindows]))
	}
	return floors
}

// memoryGrowth calls growth steady if it happened more than once, since a single step up is a pool being enlarged.
func memoryGrowth(floors []int64) (growth int64, steady bool) {
	rises := 0
	for i := 1; i < len(floors); i++ {
		if floors[i]-floors[i-1] >= leakBytes/memoryWindows {
			rises++
		}
	}
	return floors[len(floors)-1] - floors[0], rises >= 2
}
