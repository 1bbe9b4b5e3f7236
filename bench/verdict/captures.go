package verdict

import (
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// checkCaptures fails an arm that captures again and again while nothing changes. A few captures for each request are
// sound, and so are any number for a shape that is new.
func (j *judge) checkCaptures(arm records.Arm) {
	const few, longDecode = 3, 256
	if !arm.Replays.MustReplay() {
		return
	}
	type shape struct{ leg, inFlight, length int }
	waves, seen := j.waves(arm), map[shape]bool{}
	atStart := capturesAtStart(waves)
	for _, w := range waves {
		captures, _ := w.captures()
		if w.isFirstOfProcess() {
			captures -= atStart
		}
		_, passes := w.passes()
		allowed := max(few, passes/8) + 2*(len(w.generations)-1) // each request may change the batch as it comes and goes
		allowed *= w.graphsAPass()
		own := shape{w.leg.Number, w.InFlight, w.workload.Prompts[w.From].Size()}
		if w.InFlight > 1 {
			own.length = 0
		}
		if captures > allowed && (seen[own] || passes >= longDecode) {
			j.add(records.Check{Gate: records.GateReplays, Arm: arm.Name}, records.Fail,
				"it keeps capturing: %s has %s in %s", w, plural(captures, "capture"), plural(passes, "step"))
			return
		}
		seen[own] = true
	}
}

// graphsAPass is more than one where a forward is captured in pieces, each of which is a capture of its own.
func (w wave) graphsAPass() int {
	replays, _ := w.replays()
	_, passes := w.passes()
	return max(1, int(math.Ceil(float64(replays)/float64(max(passes, 1)))))
}

// capturesAtStart returns the fewest that any process had by the end of its first request, which has those of start-up.
func capturesAtStart(waves []wave) int {
	var counts []int
	for _, w := range waves {
		if captures, known := w.captures(); known && w.isFirstOfProcess() {
			counts = append(counts, captures)
		}
	}
	if counts == nil {
		return 0
	}
	return slices.Min(counts)
}

// captures returns the most that any of the wave's requests reports.
func (w wave) captures() (most int, known bool) {
	for _, g := range w.generations {
		if g.Captures != nil {
			most, known = max(most, *g.Captures), true
		}
	}
	return most, known
}
