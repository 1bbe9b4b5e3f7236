package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// fewestSamples gives each of the memoryWindows three.
const fewestSamples = 3 * memoryWindows

// A growth is how an arm's memory went over the requests of one leg that gave it no reason to grow.
type growth struct {
	leg       *records.Leg
	workload  *records.Workload
	requests  int
	bytes     int64
	steady    bool
	even      bool // it rose in every window by about as much, which the heap and other programs seldom do
	newShapes bool // most of the requests had a length that was new
}

// growthOf leaves out what memory grew by at a request longer than any before, or at a new size of batch.
func growthOf(leg *records.Leg, workload *records.Workload) (g growth, known bool) {
	var samples []int64
	var last, excused int64
	longest, newShapes, sizes, lengths := 0, 0, map[int]bool{}, map[int]bool{}
	for _, w := range wavesOf(leg, workload) {
		if w.last().MemoryBytes == nil {
			continue
		}
		reach, length, now := 0, workload.Prompts[w.From].Size(), *w.last().MemoryBytes
		for prompt := w.From; prompt < w.To; prompt++ {
			reach = max(reach, workload.Prompts[prompt].Size()+workload.TokensFor(prompt))
		}
		if reach > longest || !sizes[w.InFlight] {
			excused += now - last
		} else {
			samples, g.requests = append(samples, now-excused), g.requests+len(w.generations)
			if !lengths[length] && w.InFlight == 1 {
				newShapes++
			}
		}
		last, longest, sizes[w.InFlight], lengths[length] = now, max(longest, reach), true, true
	}
	if len(samples) < fewestSamples || slices.ContainsFunc(workload.Prompts, func(p records.Prompt) bool { return p.Cache }) {
		return g, false // a prefix cache is meant to grow
	}
	floors := windowFloors(samples)
	g.leg, g.newShapes = leg, 2*newShapes > len(samples)
	g.bytes, g.steady = memoryGrowth(floors)
	g.even = true
	for i := 1; i < len(floors); i++ {
		g.even = g.even && floors[i]-floors[i-1] >= g.bytes/int64(2*len(floors))
	}
	if g.newShapes { // a cache of graphs that fills up and then stops is sound
		g.steady = g.steady && floors[len(floors)-1]-floors[len(floors)-2] >= g.bytes/int64(2*len(floors))
	}
	return g, true
}

// growthOnRepeats is for a leg that growthOf cannot judge. Requests that the engine has just served once give it no
// reason to grow, even in a prefix cache, so a few will do. Memory must then rise with every one.
func growthOnRepeats(leg *records.Leg, workload *records.Workload) (g growth, known bool) {
	const fewestRepeats = 4
	var last int64
	repeats, rises, served := 0, 0, map[string]bool{}
	for _, w := range wavesOf(leg, workload) {
		if w.last().MemoryBytes == nil {
			return g, false
		}
		requests, now := fmt.Sprint(workload.Prompts[w.From:w.To]), *w.last().MemoryBytes
		if served[requests] {
			repeats, g.requests, g.bytes = repeats+1, g.requests+len(w.generations), g.bytes+now-last
		}
		if served[requests] && now > last {
			rises++
		}
		last, served[requests] = now, true
	}
	g.leg, g.steady, g.even = leg, rises == repeats, true
	return g, repeats >= fewestRepeats
}

// peakMemory returns an arm's highest figure in the legs from one number on.
func peakMemory(arm string, legs []records.Leg, since int) (peak int64) {
	for i := range legs {
		for _, g := range legs[i].Generations {
			if legs[i].Arm == arm && legs[i].Number >= since && g.MemoryBytes != nil {
				peak = max(peak, *g.MemoryBytes)
			}
		}
	}
	return peak
}

func (g growth) describe(request string) string {
	requests := plural(g.requests, request)
	if g.newShapes {
		requests += " of new lengths"
	}
	what := "device memory"
	if g.leg.RoughMemory != "" {
		what = g.leg.RoughMemory
	}
	return fmt.Sprintf("%s kept growing over %s in leg %d (%s), by %.1f MB after warm-up", what, requests, g.leg.Number, g.leg.Workload, float64(g.bytes)/1e6)
}

// growths has one for each of an arm's legs of a workload with enough samples. A leg that crashed may show why.
func (j *judge) growths(arm string, workload *records.Workload) (all []growth) {
	for i := range j.legs {
		leg := &j.legs[i]
		if leg.Arm != arm || leg.Workload != workload.Name || !leg.Ordinary() {
			continue
		}
		g, known := growthOf(leg, workload)
		since := cmp.Or(leg.ProcessOf, leg.Number)
		if !known && workload.Memory {
			g, known = growthOnRepeats(leg, workload)
			since = 0 // so few samples are held to every process
		}
		// Memory that is collected now and then rises too, but to no new peak.
		g.steady = g.steady && peakMemory(arm, j.legs[i:i+1], 0) > peakMemory(arm, j.legs[:i], since)
		if known {
			g.workload = workload
			all = append(all, g)
		}
	}
	return all
}
