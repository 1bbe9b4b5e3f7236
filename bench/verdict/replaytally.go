package verdict

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// A replayTally is what an arm's engine says of replay.
type replayTally struct {
	j   *judge
	arm records.Arm
	lag int // see counterLag

	counted, unknown int // warm generations
	totals           int // legs that gave one count for all their generations
	steps, replays   int // in the warm generations that were counted
	shown            int // counts that show replay

	uncountedCold bool   // a cold generation that matters lacks the count that the others have
	short, doubt  string // the first count that was too low, and the first that could not decide
}

func (j *judge) tallyReplays(arm records.Arm) *replayTally {
	t := &replayTally{j: j, arm: arm, lag: j.counterLag(arm)}
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		if i > 0 && workload.Concurrency > 1 {
			continue // the battery's batches are judged wave by wave
		}
		for _, leg := range j.finishedLegs(arm.Name, workload) {
			// A total must not cover for one generation's count that is missing.
			partial := !j.firstRules() && workload.Concurrency <= 1 && hasSomeCounts(leg)
			if !partial && (hasOnlyTotal(leg) || t.lag > 0 && leg.Replays != nil) {
				t.addTotal(leg, workload)
			} else {
				t.addEach(leg, workload)
			}
		}
		if i == 0 && t.short != "" && j.mayBatchEagerly(arm) {
			t.short, t.doubt = "", fmt.Sprintf("it replays alone, but with %d in flight %s", workload.Concurrency, t.short)
		}
	}
	return t
}

// legReplays adds up a leg's generations, or takes the engine's total if it gave no more than that.
func legReplays(leg *records.Leg) (total int, known bool) {
	if hasOnlyTotal(leg) {
		return *leg.Replays, true
	}
	for _, g := range leg.Generations {
		if g.Replays == nil {
			return 0, false
		}
		total += *g.Replays
	}
	return unshared(leg.Generations, total), true
}

func hasOnlyTotal(leg *records.Leg) bool {
	return leg.Replays != nil && slices.ContainsFunc(leg.Generations, func(g records.Generation) bool { return g.Replays == nil })
}

// hasSomeCounts reports whether some of a leg's generations have a count and others do not.
func hasSomeCounts(leg *records.Leg) bool {
	counted := func(g records.Generation) bool { return g.Replays != nil }
	blank := func(g records.Generation) bool { return g.Replays == nil && !wasRefused(&g) }
	return slices.ContainsFunc(leg.Generations, counted) && slices.ContainsFunc(leg.Generations, blank)
}

// counterLag returns how many replays a server's counter may have put down to the next request, or 0 if it keeps up. One
// that lags gives some request more replays than steps. So do piecewise graphs, but they give all of them more.
func (j *judge) counterLag(arm records.Arm) (lag int) {
	if j.campaign.Task == records.Decide {
		return 0 // a long request's pieces would pass for lag, and then cover for requests with no replay
	}
	allSteps, allReplays, mostOver, fewestOver := 0, 0, 0, math.MaxInt
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		for _, s := range slices.Concat(j.allSamples(arm.Name, workload)...) {
			if s.leg.WarmupReplays == nil || s.Replays == nil || workload.Concurrency > 1 {
				continue
			}
			own := steps(s.Generation, workload)
			allSteps, allReplays = allSteps+own, allReplays+*s.Replays
			if over := *s.Replays - own; over > eagerSteps {
				mostOver, fewestOver = max(mostOver, over), min(fewestOver, *s.Replays)
			}
		}
	}
	if mostOver == 0 || isShort(allSteps, allReplays) {
		return 0
	}
	return max(mostOver, fewestOver)
}

// isWarm is about a leg's generation number i. An untimed workload has no warm-up, but an engine may still spend its
// first request on capture.
func isWarm(leg *records.Leg, i int, workload *records.Workload) bool {
	return leg.Generations[i].Repeat >= workload.Warmup && (workload.Timed || i > 0 || leg.ProcessOf > 0)
}

// byWarmth parts a leg's generations.
func byWarmth(leg *records.Leg, workload *records.Workload) (cold, warm []*records.Generation) {
	for i := range leg.Generations {
		if isWarm(leg, i, workload) {
			warm = append(warm, &leg.Generations[i])
		} else {
			cold = append(cold, &leg.Generations[i])
		}
	}
	return cold, warm
}

func (t *replayTally) addEach(leg *records.Leg, workload *records.Workload) {
	cold, warm := byWarmth(leg, workload)
	// An engine that gives a total as well is held to both.
	if d := t.j.demandOf(t.arm, workload, warm...).shared(workload); leg.Replays != nil && d.shownBy(*leg.Replays) == fellShort && !t.j.firstRules() {
		t.short = cmp.Or(t.short, describeTotal(leg, *leg.Replays, d))
	}
	describe := func(g *records.Generation, d demand) string {
		return fmt.Sprintf("leg %d (%s) has %s for %s in %s", leg.Number, leg.Workload, plural(*g.Replays, "replay"), d.describe("step"), t.j.numbered(g))
	}
	for _, g := range warm {
		d := t.j.demandOf(t.arm, workload, g)
		if g.Concurrency <= 1 { // an engine that echoes it counts each request's own steps
			d = d.shared(workload)
		}
		if wasRefused(g) {
			continue
		}
		if g.Replays == nil {
			t.unknown++
			continue
		}
		t.counted++
		if !workload.Timed && d.mayHaveChangedGraphs(*g.Replays) {
			continue
		}
		t.note(*g.Replays, d, t.j.hasDoubtfulCount(workload, g), func() string { return describe(g, d) })
		if other, known := otherCount(g); known && workload.Concurrency <= 1 && d.shownBy(other) == fellShort {
			t.short = cmp.Or(t.short, fmt.Sprintf("%s, but only %d by its decode_counts or buckets", describe(g, d), other))
		}
	}
	if t.j.firstRules() {
		return
	}
	// A forbidden arm must not replay while it is cold either, and an untimed leg's first request is judged.
	if hasSomeCounts(leg) && (t.arm.Replays == records.ReplaysForbidden || !workload.Timed) {
		t.uncountedCold = t.uncountedCold || slices.ContainsFunc(cold, func(g *records.Generation) bool { return g.Replays == nil })
	}
	if !workload.Timed && workload.Concurrency <= 1 && len(cold) > 0 && cold[0].Replays != nil {
		d := t.j.demandOf(t.arm, workload, cold[0])
		t.addFirst(*cold[0].Replays, d, warm == nil, describe(cold[0], d))
	}
}

// otherCount returns the graph launches that a generation gives apart from its replays.
func otherCount(g *records.Generation) (count int, known bool) {
	if graphs, known := ownCount(g, records.Graphs); known {
		return int(graphs), true
	}
	for _, bucket := range g.Buckets {
		count += bucket.Replays
	}
	return count, len(g.Buckets) > 0
}

// addFirst judges the first request of an untimed leg, which may be the only one to reach its length. An engine may
// run all of it eagerly, as a warm-up, but one that has begun to replay must go on.
func (t *replayTally) addFirst(replays int, d demand, alone bool, description string) {
	switch {
	case t.arm.Replays == records.ReplaysForbidden:
		t.counted++
	case d.shownBy(replays) == replayed:
		t.counted++
		t.note(replays, d, false, func() string { return description })
	case d.shownBy(replays+coldSteps) != fellShort:
	case replays > 0:
		t.short = cmp.Or(t.short, description)
	case alone:
		t.doubt = cmp.Or(t.doubt, description+", which is its process's only request and so may have been a warm-up")
	}
}

func (t *replayTally) addTotal(leg *records.Leg, workload *records.Workload) {
	cold, warm := byWarmth(leg, workload)
	total, d := *leg.Replays, t.j.demandOf(t.arm, workload, warm...).shared(workload)
	t.totals++
	t.counted += len(warm)
	doubtful := slices.ContainsFunc(warm, func(g *records.Generation) bool { return t.j.hasDoubtfulCount(workload, g) })
	if leg.WarmupReplays != nil && workload.Timed {
		total -= *leg.WarmupReplays
	} else if !t.j.firstRules() {
		warmup := t.j.demandOf(t.arm, workload, cold...).shared(workload).passes
		if whole := d.shownBy(total); (whole == replayed || whole == ambiguous) && d.shownBy(total-warmup) != whole {
			t.doubt = cmp.Or(t.doubt, fmt.Sprintf("%s, but the warm-up could have supplied %d of them: give a count for each generation", describeTotal(leg, total, d), warmup))
			return
		}
	}
	if d.shownBy(total) != replayed && t.lag > 0 && d.shownBy(total+t.lag) != fellShort {
		return // the rest may have been counted later
	}
	t.note(total, d, doubtful, func() string { return describeTotal(leg, total, d) })
	if batch, seen := batchSeen(warm, workload); seen && t.j.demandOf(t.arm, workload, warm...).among(batch).shownBy(total) == fellShort {
		t.doubt = cmp.Or(t.doubt, fmt.Sprintf("%s if each pass served %d requests, but no more than %d decoded at once", describeTotal(leg, total, d), workload.Concurrency, batch))
	}
}

// batchSeen returns how many requests decoded at once, with a margin, if their streams show that to be fewer than
// were in flight. An engine with fewer slots needs more passes.
func batchSeen(generations []*records.Generation, workload *records.Workload) (batch int, seen bool) {
	const margin = 1.25
	untimed := func(g *records.Generation) bool {
		_, can := arrivalSeconds(g, workload)
		return !can
	}
	start := func(g *records.Generation) float64 {
		seconds, _ := arrivalSeconds(g, workload)
		return g.Stream.Last - seconds
	}
	batch = int(math.Ceil(margin * meanOverlap(spansOf(generations, start))))
	return batch, batch > 0 && batch < workload.Concurrency && !slices.ContainsFunc(generations, untimed)
}

func describeTotal(leg *records.Leg, total int, d demand) string {
	return fmt.Sprintf("leg %d (%s) has a total of %s for %s", leg.Number, leg.Workload, plural(total, "replay"), d.describe("warm step"))
}

// note adds one count. If doubtful is set, there may have been fewer steps than the demand says.
func (t *replayTally) note(replays int, d demand, doubtful bool, describe func() string) {
	t.steps += d.steps
	t.replays += replays
	switch shown := d.shownBy(replays); {
	case shown == replayed && replays > mostGraphsAStep*(d.steps+1) && !t.j.firstRules():
		t.doubt = cmp.Or(t.doubt, describe()+", which is too many to be a count of graph launches")
	case shown == replayed:
		t.shown++
	case shown == ambiguous && d.steps >= mostTokensAPass: // a shorter one may have been held up whole
		t.doubt = cmp.Or(t.doubt, describe()+", which is neither one for each step nor one for each piece")
	case shown == fellShort && doubtful && replays > 0:
		t.doubt = cmp.Or(t.doubt, describe()+", but its text is too short for so many steps: give a count of tokens")
	case shown == fellShort && t.short == "":
		t.short = describe()
	}
}
