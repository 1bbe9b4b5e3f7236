package bench

import (
	"sync"

	"github.com/capbench/capbench/bench/internal/conditions"
	"github.com/capbench/capbench/records"
)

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
