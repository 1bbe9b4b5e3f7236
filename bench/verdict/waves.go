package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// wavePercent is the share of a full batch's steps that must be replays. A step that takes in a newcomer, or follows a
// change of size, may soundly be eager, and streams show only roughly which those were.
const wavePercent = 75

func replaysDue(passes int) int { return wavePercent*passes/100 - eagerSteps }

// A wave is the generations of a leg that overlapped. A request that ran alone is a wave of one.
type wave struct {
	records.Wave
	generations []*records.Generation
	leg         *records.Leg
	workload    *records.Workload
}

// wavesOf returns the waves that a leg did whole, in order.
func wavesOf(leg *records.Leg, workload *records.Workload) (waves []wave) {
	done := map[[2]int]*records.Generation{}
	for i := range leg.Generations {
		g := &leg.Generations[i]
		done[[2]int{g.Repeat, g.Prompt}] = g
	}
	planned := workload.Waves()
	for repeat := range workload.Repeat {
		for _, span := range planned {
			w := wave{Wave: span, leg: leg, workload: workload}
			for prompt := span.From; prompt < span.To; prompt++ {
				w.generations = append(w.generations, done[[2]int{repeat, prompt}])
			}
			if !slices.ContainsFunc(w.generations, func(g *records.Generation) bool { return g == nil || wasRefused(g) }) {
				waves = append(waves, w)
			}
		}
	}
	return waves
}

func (w wave) last() *records.Generation { return w.generations[len(w.generations)-1] }

// replays returns the server's count for the wave, or the most that any of its requests had.
func (w wave) replays() (count int, known bool) {
	if total := w.last().WaveReplays; total != nil {
		return *total, true
	}
	for _, g := range w.generations {
		if g.Replays == nil {
			return 0, false
		}
		count = max(count, *g.Replays)
	}
	return count, true
}

// passes returns the forward passes of the shortest answer and of the longest.
func (w wave) passes() (fewest, most int) {
	for i, g := range w.generations {
		count := fewestPasses(g, w.workload)
		if i == 0 || count < fewest {
			fewest = count
		}
		most = max(most, count)
	}
	return fewest, most
}

// isSteady reports whether the batch had one size for most of its steps.
func (w wave) isSteady() bool {
	fewest, most := w.passes()
	return len(w.generations) == w.InFlight && 4*fewest >= 3*most
}

// fillingPasses returns how many passes the wave's first request had before its last one began. About as many run as
// it drains. It is 0 where streams do not show that.
func (w wave) fillingPasses() int {
	if slices.ContainsFunc(w.generations, func(g *records.Generation) bool { return g.Stream == nil || len(g.Stream.Gaps) == 0 }) {
		return 0
	}
	byStart := func(a, b *records.Generation) int { return cmp.Compare(a.Stream.First, b.Stream.First) }
	first, last := slices.MinFunc(w.generations, byStart), slices.MaxFunc(w.generations, byStart)
	at, early := first.Stream.First, 0
	for _, gap := range first.Stream.Gaps {
		at += float64(gap) / 1e6
		if at < last.Stream.First {
			early++
		}
	}
	return early * fewestPasses(first, w.workload) / len(first.Stream.Gaps)
}

func (w wave) String() string {
	return fmt.Sprintf("leg %d (%s, from prompt %d)", w.leg.Number, w.workload.Name, w.From)
}

func (w wave) isFirstOfProcess() bool {
	return w.leg.ProcessOf == 0 && w.From == 0 && w.generations[0].Repeat == 0
}

// waves returns all of an arm's, but for those of legs that look into others.
func (j *judge) waves(arm records.Arm) (waves []wave) {
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		for _, leg := range j.finishedLegs(arm.Name, workload) {
			waves = append(waves, wavesOf(leg, workload)...)
		}
	}
	return waves
}

func (j *judge) untimedWaves(arm records.Arm) []wave {
	return slices.DeleteFunc(j.waves(arm), func(w wave) bool { return w.workload.Timed })
}

// checkBatchReplays finds the sizes of batch at which an arm stops replaying. Engines capture graphs only up to some
// size, so that fails only an arm that is required to replay.
func (j *judge) checkBatchReplays(arm records.Arm, result *records.ArmResult) {
	t := j.tallyBatches(arm)
	check := records.Check{Gate: records.GateReplays, Arm: arm.Name}
	switch {
	case !arm.Replays.MustReplay() || t.eager == nil && t.replayed == nil:
		return
	case t.eager == nil:
		j.add(check, records.Pass, "replays with up to %d in flight", slices.Max(t.replayed))
		return
	}
	result.ReplayStops = t.where()
	result.Details = append(result.Details, records.Detail{Label: "replay stops", Value: result.ReplayStops})
	if arm.Replays == records.ReplaysRequired {
		j.add(check, records.Fail, "%s: %s (replays: expected allows that)", result.ReplayStops, t.example)
	} else {
		j.warn("%s is %s: %s", arm.Name, result.ReplayStops, t.example)
	}
}

// A batchTally has the size of each batch that was seen to replay, or not to.
type batchTally struct {
	replayed, eager []int
	example         string // one of the smallest that did not
}

func (j *judge) tallyBatches(arm records.Arm) (t batchTally) {
	lag := j.counterLag(arm)
	for _, w := range j.untimedWaves(arm) {
		replays, known := w.replays()
		fewest, _ := w.passes()
		filling := w.fillingPasses()
		full := fewest - filling
		switch {
		case !known || w.workload.Concurrency <= 1:
		case replays+lag < replaysDue(full):
			if t.eager == nil || w.InFlight < slices.Min(t.eager) {
				t.example = fmt.Sprintf("%s has %s for at least %s", w, plural(replays, "replay"), plural(full, "step"))
			}
			t.eager = append(t.eager, w.InFlight)
		case replaysDue(fewest) > lag && w.isSteady() && full >= filling && replays > 2*filling: // some were at the full size
			t.replayed = append(t.replayed, w.InFlight)
		}
	}
	return t
}

// where says which batches were eager. It names sizes only if those decide.
func (t batchTally) where() string {
	sizes := slices.Compact(slices.Sorted(slices.Values(t.eager)))
	largest := slices.Max(append([]int{1}, t.replayed...))
	hasReplayed := func(size int) bool { return slices.Contains(t.replayed, size) }
	switch {
	case sizes[0] == largest+1:
		return fmt.Sprintf("eager above %d in flight", largest)
	case sizes[0] > largest:
		return fmt.Sprintf("eager above %d in flight (the next size that could be judged was %d)", largest, sizes[0])
	case slices.ContainsFunc(sizes, hasReplayed):
		return fmt.Sprintf("eager in %d of %d batches, of up to %d in flight, and not by their size", len(t.eager), len(t.eager)+len(t.replayed), slices.Max(sizes))
	}
	return fmt.Sprintf("eager with %s in flight", strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", ", "))
}

// mayBatchEagerly reports whether an arm is excused from replaying in the batches of the campaign's own prompts: it is
// only expected to, and the battery has seen it replay a request that ran alone.
func (j *judge) mayBatchEagerly(arm records.Arm) bool {
	return arm.Replays == records.ReplaysExpected && j.campaign.Workloads[0].Concurrency > 1 &&
		slices.ContainsFunc(j.untimedWaves(arm), func(w wave) bool {
			replays, _ := w.replays()
			passes, _ := w.passes()
			return w.InFlight == 1 && replays > 0 && !isShort(replays, passes)
		})
}

// checkTallies judges the graph launches that the witness saw in each request that ran alone, but for a process's
// first. Besides its first steps, a request may run as many eagerly where its length crosses into another graph's.
func (j *judge) checkTallies(arm records.Arm) {
	check, requests, launches := records.Check{Gate: records.GateReplays, Arm: arm.Name}, 0, 0
	for _, w := range j.untimedWaves(arm) {
		count, known := w.replays()
		if !known || w.last().WaveReplays == nil || w.workload.Concurrency > 1 || w.isFirstOfProcess() {
			continue
		}
		if passes, _ := w.passes(); isShort(count+2*eagerSteps, passes) {
			j.add(check, records.Fail, "the witness counted %d graph launches for %s in %s, under the %d%% required", count, plural(passes, "step"), w, requiredPercent)
			return
		}
		requests, launches = requests+1, launches+count
	}
	if launches > 0 {
		j.add(check, records.Pass, "the witness counted enough graph launches in each of %s, %d in all", plural(requests, "request"), launches)
	}
}
