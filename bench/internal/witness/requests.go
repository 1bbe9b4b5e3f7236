package witness

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/capbench/capbench/records"
)

// A Leg is what the engine did while it was watched.
type Leg struct {
	Generations []records.Generation // by repeat, then by prompt
	Warmup      int                  // repeats
	MaxTokens   int
	Concurrent  bool // requests were in flight together
}

func (l Leg) steps(g *records.Generation) int {
	if g.Calls != nil {
		return g.Calls.Count
	}
	return cmp.Or(len(g.Tokens), g.TokenCount, g.MaxTokens, l.MaxTokens) - 1
}

// firstWarm returns the index of the first warm generation.
func (l Leg) firstWarm() int {
	first, _ := slices.BinarySearchFunc(l.Generations, l.Warmup, func(g records.Generation, repeat int) int { return g.Repeat - repeat })
	return first
}

// A request is when one generation was made, in nanoseconds since 1970.
type request struct {
	from, to int64
	steps    int
	decode   int64 // how long its steps took
}

const forever = math.MaxInt64

func (l Leg) request(g *records.Generation, from, to int64) request {
	return request{from: from, to: to, steps: l.steps(g), decode: nanoseconds(g.DecodeSeconds)}
}

func nanoseconds(seconds float64) int64 { return int64(seconds * float64(time.Second)) }

// warmRequests returns nil if the engine shows no boundaries between its requests.
func (l *Log) warmRequests(leg Leg) []request {
	warm := leg.Generations[leg.firstWarm():]
	if len(warm) > 0 && !warm[0].Asked.IsZero() {
		return askedRequests(leg, warm)
	}
	return l.reportedRequests(leg)
}

// askedRequests is for requests that capbench made one by one: to a server, or each to a process of its own.
func askedRequests(leg Leg, warm []records.Generation) (requests []request) {
	for i := range warm {
		g, to := &warm[i], int64(forever)
		from := g.Asked.UnixNano()
		if g.Stream != nil {
			to = from + nanoseconds(g.Stream.Last-g.Stream.Sent)
		} else if i+1 < len(warm) {
			to = warm[i+1].Asked.UnixNano()
		}
		requests = append(requests, leg.request(g, from, to))
	}
	return requests
}

// reportedRequests is for an engine that writes each result of the protocol as it ends.
func (l *Log) reportedRequests(leg Leg) (requests []request) {
	seenAt := slices.Repeat([]int64{forever}, len(leg.Generations)+1) // by the number of results so far
	for _, p := range l.processes {
		for _, call := range p.calls {
			if call.kind == boundary && call.what < uint64(len(seenAt)) {
				seenAt[call.what] = min(seenAt[call.what], call.start)
			}
		}
	}
	first := leg.firstWarm()
	if leg.Concurrent && seenAt[first] != forever { // those that end together are seen together
		for i := len(seenAt) - 2; i > first; i-- {
			seenAt[i] = min(seenAt[i], seenAt[i+1])
		}
	}
	for i := first; i < len(leg.Generations); i++ {
		from, to := seenAt[i], seenAt[i+1]
		if leg.Concurrent {
			from = seenAt[first]
		}
		if from == forever || to < from {
			return nil
		}
		requests = append(requests, leg.request(&leg.Generations[i], from, to))
	}
	return requests
}

// lastRequest finds the last request of a process with no boundaries. Its twin did the warm-up alone, so the launches
// that the process has beyond its twin's are those of its warm requests.
func lastRequest(p, twin *process, warmRequests int) (from int64, found bool) {
	launches := launchesOf(p.calls)
	each := (len(launches) - len(launchesOf(twin.calls))) / warmRequests
	if each <= 0 {
		return 0, false
	}
	return launches[len(launches)-each].start, true
}

func launchesOf(calls []event) []event {
	return slices.DeleteFunc(slices.Clone(calls), func(e event) bool { return !e.isLaunch() })
}
