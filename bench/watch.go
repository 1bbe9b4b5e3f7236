package bench

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/bench/internal/conditions"
	"github.com/capbench/capbench/bench/internal/witness"
	"github.com/capbench/capbench/records"
)

// startTally has the witness count for a server that must replay, and has no counter of its own.
func (r *run) startTally(arm *plannedArm, leg *records.Leg, variables map[string]string) *witness.Tally {
	if !arm.witnessed || !arm.Replays.MustReplay() || arm.Server.ReplayMetric != "" {
		return nil
	}
	dir := filepath.Join(r.scratch, fmt.Sprintf("tally-%s-%d", r.entry.ID, leg.Number))
	_ = os.Mkdir(dir, 0o700) // without it there are no counts
	maps.Copy(variables, r.witnessVariables(arm, r.witness.paths[arm.witness()], dir))
	variables[witness.OnlyGraphsVariable] = "1"
	return &witness.Tally{Dir: dir}
}

// watchFor returns how an untimed leg is followed from outside, and what to call once it has ended.
func (r *run) watchFor(job legJob, leg *records.Leg, alive func()) (watch *arms.Watch, finish func()) {
	if job.workload.Timed && job.script == nil {
		return nil, func() {}
	}
	memory := conditions.NewMemoryGauge(job.arm.place.lockIDs)
	watch = &arms.Watch{Alive: alive, Memory: memory.Read, Replays: job.arm.Replays.MustReplay()}
	if r.kept.inUse && r.kept.tally != nil {
		watch.Launches = r.kept.tally.Totals
	}
	if job.allowance != nil {
		watch.Within = job.allowance.within
	}
	return watch, func() {
		leg.RoughMemory = memory.Rough
		if watch.Launches != nil {
			setApartAsTallied(leg)
		}
	}
}

// setApartAsTallied moves the witness's counts out of the places that are for the engine's own word.
func setApartAsTallied(leg *records.Leg) {
	leg.Replays, leg.WarmupReplays, leg.OtherReplays = nil, nil, 0
	for i := range leg.Generations {
		g := &leg.Generations[i]
		g.Replays, g.WaveReplays = nil, cmp.Or(g.WaveReplays, g.Replays)
	}
}

// monitors has one for each device that this process has run a leg on, since finding sensors takes time.
var monitors sync.Map

// watchConditions reads the machine's sensors. The function that it returns reads them again, and records both.
func (r *run) watchConditions(arm *plannedArm, leg *records.Leg) func() {
	monitor, opened := monitors.Load(arm.place.watchedID())
	if !opened {
		monitor, _ = monitors.LoadOrStore(arm.place.watchedID(), conditions.Open(arm.place.watchedID()))
	}
	finish := monitor.(*conditions.Monitor).Watch()
	return func() { leg.Conditions = finish() }
}
