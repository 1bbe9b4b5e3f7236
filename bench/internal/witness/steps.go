package witness

import (
	"cmp"
	"math"
	"slices"
)

// A stretch is some of one process's decode steps.
type stretch struct {
	*process
	inside []event // its calls
	steps  int
	exact  bool
}

// An engine may spend a request's first steps on an eager run and a capture, and a server may run a step too many.
const (
	settlingSteps = 3
	surplusSteps  = 2
)

// decodeSteps finds the decode steps of a request that had the process to itself.
func (p *process) decodeSteps(r request) (stretch, bool) {
	calls := between(p.calls, r.from, r.to)
	beats := findBeats(calls, r.steps)
	if len(beats) > r.steps {
		beats = beats[:len(beats)-1] // it may belong to collecting the result
	}
	beats = beats[max(len(beats)-max(r.steps-settlingSteps, 2), 0):]
	if len(beats) < 2 {
		return p.byTheClock([]request{r})
	}
	return stretch{p, calls[beats[0]:beats[len(beats)-1]], len(beats) - 1, true}, true
}

const anyGraph = math.MaxUint64

// findBeats looks for a launch that comes once in every step, and returns where it comes among the calls. From one
// beat to the next is then exactly one step, wherever in the step that launch is, however far the host runs ahead of
// the device, and with no need for the engine to say when its prefill ended.
func findBeats(calls []event, steps int) (beats []int) {
	// In a request that replays, a kernel that comes about as often may belong to the few steps that do not.
	among := kernel
	if 4*count(calls, graph) >= steps {
		among = graph
	}
	places := map[uint64][]int{}
	for i, call := range calls {
		if call.kind == among {
			places[call.what] = append(places[call.what], i)
		}
		if call.kind == graph && among == graph { // an engine may take turns among graphs, or move on to another
			places[anyGraph] = append(places[anyGraph], i)
		}
	}
	fewest := 0
	for _, at := range places {
		times := timesAStep(len(at), steps)
		if times == 0 {
			continue
		}
		var own []int
		for i := 0; i < len(at); i += times {
			own = append(own, at[i])
		}
		// A kernel of the prefill may come as often by chance, but it comes earlier.
		if beats == nil || cmp.Or(fewest-times, own[len(own)/2]-beats[len(beats)/2]) > 0 {
			beats, fewest = own, times
		}
	}
	return beats
}

// timesAStep returns how often in each step a launch comes, if that is so many in all, or else 0.
func timesAStep(launches, steps int) int {
	switch {
	case steps < 2:
		return 0
	case launches >= steps-min(settlingSteps, steps/4) && launches <= steps+min(surplusSteps, steps-1):
		return 1
	case launches%steps == 0:
		return launches / steps
	case launches%(steps+1) == 0: // the prefill has them too
		return launches / (steps + 1)
	}
	return 0
}

// byTheClock goes back from the end of each request by as long as its decoding took. That is for steps that have no
// beat, as when one makes several tokens or serves several requests.
func (p *process) byTheClock(requests []request) (stretch, bool) {
	s := stretch{process: p}
	var spans []event
	for _, r := range requests {
		calls := between(p.calls, r.from, r.to)
		last := lastLaunch(calls)
		if last < 0 || r.steps < 1 {
			continue
		}
		end := calls[last].end
		if at := slices.IndexFunc(calls[last:], func(e event) bool { return e.kind == wait }); at >= 0 {
			end = calls[last+at].end
		}
		spans = append(spans, event{start: max(end-r.decode, r.from), end: calls[last].start + 1})
		s.steps += r.steps
	}
	for _, span := range union(spans) {
		calls := between(p.calls, span.start, span.end)
		if first := slices.IndexFunc(calls, event.isLaunch); first >= 0 {
			s.inside = append(s.inside, calls[first:]...)
		}
	}
	return s, len(s.inside) > 0
}

func lastLaunch(calls []event) int {
	for i, call := range slices.Backward(calls) {
		if call.isLaunch() {
			return i
		}
	}
	return -1
}

// union merges spans that overlap. It reorders them.
func union(spans []event) (merged []event) {
	slices.SortFunc(spans, byStart)
	for _, span := range spans {
		if last := len(merged) - 1; last >= 0 && span.start <= merged[last].end {
			merged[last].end = max(merged[last].end, span.end)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}

// deviceWork returns what the device did for the calls, and whether that is all: a process that is killed loses its
// last records.
func (s stretch) deviceWork() (work []event, whole bool) {
	if s.sees&seesTimes == 0 {
		return slices.DeleteFunc(slices.Clone(s.inside), func(e event) bool { return e.kind < ran }), true
	}
	seen := map[uint32]bool{} // one call of CUDA's runtime may make several of the driver
	for _, call := range s.inside {
		if call.isLaunch() && s.work[call.call] == nil {
			return nil, false
		}
		if !seen[call.call] {
			work = append(work, s.work[call.call]...)
		}
		seen[call.call] = true
	}
	return work, true
}
