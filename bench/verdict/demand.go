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
		fewer = g.Stream.Events - 1
	}
	if fewer > 0 && fewer < all && fewer*mostTokensAPass >= all {
		return fewer
	}
	return all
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

// mayHaveChangedGraphs reports whether a count falls short only by a second set of eager steps. The battery aims at
// the positions where an engine goes on to another graph, which it may have to capture first.
func (d demand) mayHaveChangedGraphs(replays int) bool {
	return d.requests > 0 && replays > 0 && d.shownBy(replays) == fellShort && d.shownBy(replays+eagerSteps) != fellShort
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
