package verdict

import (
	"maps"
	"slices"

	"github.com/capbench/capbench/records"
)

// An engine that captures a step in pieces launches several graphs in each. A count of one for each step then no longer
// shows that every step replayed, so its long answers are held to the rate of its short ones.

// Answers of up to briefAnswer steps give the rate, and longer ones are held to it.
const briefAnswer = 64

// A lone request ran by itself, with a pass for each step.
type lone struct {
	wave
	steps, launches int
}

// loneRequests groups them by the length of their prompts, on which the launches of a prefill may depend.
func (j *judge) loneRequests(arm records.Arm) map[int][]lone {
	byLength := map[int][]lone{}
	for _, w := range j.untimedWaves(arm) {
		launches, known := w.replays()
		passes, _ := w.passes()
		prompt := w.workload.Prompts[w.From]
		if known && w.workload.Concurrency <= 1 && passes > eagerSteps && passes == steps(w.last(), w.workload) && !prompt.Cache {
			byLength[prompt.Size()] = append(byLength[prompt.Size()], lone{w, passes, launches})
		}
	}
	return byLength
}

// graphsAStep returns how many more launches each further step takes, or 0 if the requests do not show that. What a
// prefill launches, and what a request's eager steps do not, is the same in all of them.
func graphsAStep(requests []lone) int {
	warm := slices.DeleteFunc(slices.Clone(requests), lone.isFirstOfProcess)
	if len(warm) == 0 {
		return 0
	}
	fewest := slices.MinFunc(warm, func(a, b lone) int { return a.steps - b.steps }).steps
	var counts, slopes []float64
	for _, r := range warm {
		if r.steps == fewest {
			counts = append(counts, float64(r.launches))
		}
	}
	base := median(counts)
	for _, r := range requests {
		if r.steps > fewest && r.steps <= briefAnswer {
			slopes = append(slopes, (float64(r.launches)-base)/float64(r.steps-fewest))
		}
	}
	return int(median(slopes))
}

// checkPiecewise finds graphs that stop in a long answer, though enough were launched by then for one in every step.
func (j *judge) checkPiecewise(arm records.Arm) {
	if !arm.Replays.MustReplay() || j.campaign.Task != records.Generate || j.counterLag(arm) > 0 {
		return
	}
	byLength := j.loneRequests(arm)
	for _, length := range slices.Sorted(maps.Keys(byLength)) {
		graphs := graphsAStep(byLength[length])
		for _, r := range byLength[length] {
			if graphs > 1 && r.steps > briefAnswer && r.launches > 0 && isShort(r.launches/graphs+coldSteps, r.steps) {
				j.add(records.Check{Gate: records.GateReplays, Arm: arm.Name}, records.Fail,
					"%s has %d graph launches for %s, where shorter answers have %d in each: that is under the %d%% required",
					r.wave, r.launches, plural(r.steps, "step"), graphs, requiredPercent)
				return
			}
		}
	}
}
