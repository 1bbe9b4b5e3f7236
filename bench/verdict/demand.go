package verdict

import (
	"fmt"

	"github.com/capbench/capbench/records"
)

const (
	// requiredPercent is the share of the decode steps that must be replays.
	requiredPercent = 90
	// eagerSteps is how many steps of a request may be eager however short it is: llama.cpp runs one, and captures
	// the next, in every request. coldSteps is the same for the first request of a process.
	eagerSteps = 2
	coldSteps  = 16
	// mostTokensAPass is more than any speculative decoder keeps up. An answer in fewer pieces was only held back.
	mostTokensAPass = 16
	// mostGraphsAStep is far more than piecewise graphs take, on any number of cards.
	mostGraphsAStep = 10_000
)

// A demand is the decoding that a count of replays must cover.
type demand struct {
	steps    int
	passes   int // the fewest forward passes that can have made them
	requests int // each may begin with eagerSteps
	// streamed says that passes is only how often tokens arrived, which a server may also do by holding them back.
	streamed bool
}

// A showing is what a count of replays shows.
type showing int

const (
	tooShort  showing = iota // nothing: a healthy engine may run so few steps eagerly
	replayed                 // enough steps were replays
	ambiguous                // enough only if a pass makes several tokens, which the count does not bear out
	fellShort
)

// fewestPasses returns the fewest forward passes that can have made a generation's steps. An engine that makes several
// tokens in a pass says so, or streams them together.
func fewestPasses(g *records.Generation, workload *records.Workload) int {
	all, fewer := steps(g, workload), g.Passes
	if fewer == 0 && g.Stream != nil {
		fewer = laterArrivals(g.Stream)
	}
	if fewer > 0 && fewer < all && fewer*mostTokensAPass >= all {
		return fewer
	}
	return all
}

// laterArrivals returns how often tokens arrived after the first. A server may send each token of a pass as an event of
// its own, so where a stream keeps a pace, and yet events often come on the heels of others, those count as one.
func laterArrivals(s *records.Stream) int {
	if len(s.Gaps) == 0 || s.Events-1 != len(s.Gaps) {
		return s.Events - 1
	}
	pace := (s.Last - s.First) / float64(len(s.Gaps))
	bursts, several, onHeels := 0, 0, 0
	for _, gap := range s.Gaps {
		onHeels++
		if float64(gap) > 1e6*min(pace/4, 2*burstSeconds) {
			bursts, onHeels = bursts+1, 0
		}
		switch onHeels {
		case 1:
			several++
		case mostTokensAPass: // it was only quick for a while
			return s.Events - 1
		}
	}
	// A busy machine makes a few long bursts among single tokens.
	if pace >= burstSeconds && 5*several >= 2*bursts {
		return bursts
	}
	return s.Events - 1
}

// demandOf returns what generations of one arm ask of a count that covers them all. The built-in engine, whose loop
// is known, has no eager steps to be excused.
func (j *judge) demandOf(arm records.Arm, workload *records.Workload, generations ...*records.Generation) (d demand) {
	for _, g := range generations {
		if g.Passes > 0 {
			d.steps += fewestPasses(g, workload)
		} else {
			d.steps += steps(g, workload)
		}
		d.passes += fewestPasses(g, workload)
	}
	d.streamed = d.passes < d.steps
	if !j.firstRules() && arm.Loop == "" && j.campaign.Task == records.Generate {
		d.requests = len(generations)
	}
	return d
}

// shared returns the demand on a count of passes, each of which serves all the requests in flight.
func (d demand) shared(workload *records.Workload) demand { return d.among(workload.Concurrency) }

func (d demand) among(n int) demand {
	if n > 1 {
		// The batch may have been smaller, so more replays than passes say nothing about the stream.
		return demand{steps: d.steps / n, passes: d.passes / n, requests: min(d.requests, d.passes/n/4)}
	}
	return d
}

// scaled returns the demand of so many steps of the same kind.
func (d demand) scaled(from, to int) demand {
	scale := func(count int) int { return (count*to + from - 1) / from }
	return demand{steps: scale(d.steps), passes: scale(d.passes), requests: scale(d.requests), streamed: d.streamed}
}

func (d demand) shownBy(replays int) showing {
	slack := eagerSteps * d.requests
	switch {
	case d.steps == 0:
		return tooShort
	case d.covers(replays, d.steps):
		return replayed
	case d.covers(replays, d.passes):
		if d.streamed && isShort(d.passes+slack, replays) {
			return ambiguous
		}
		return replayed
	case replays+slack >= d.passes:
		return tooShort
	}
	return fellShort
}

// covers allows each request its eager steps, but counts only the first of them out of the share.
func (d demand) covers(replays, passes int) bool {
	if !isShort(replays, passes) {
		return true
	}
	return replays > 0 && replays+eagerSteps*d.requests >= passes && !isShort(replays, passes-d.requests)
}

func (d demand) describe(step string) string {
	if d.streamed {
		return fmt.Sprintf("%s that arrived in %s", plural(d.steps, step), plural(d.passes, "piece"))
	}
	return plural(d.steps, step)
}

func isShort(replays, steps int) bool { return replays < steps && 100*replays < requiredPercent*steps }
