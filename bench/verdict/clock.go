package verdict

import (
	"fmt"
	"math"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/capbench/capbench/records"
)

// A server's answer can be timed in three ways. The judge takes the best that every server's evidence allows, and
// takes it for them all, so that no ratio is of two clocks:
//
//  1. by the server's own figure, while that agrees with the tokens' arrival;
//  2. by the tokens' arrival, while they arrive as they are made;
//  3. by the whole request, prefill included, which no server can misreport.
const (
	// clockTolerance is how far a server's figure may be from ours and still be used. Past clockWarning it is named.
	clockTolerance = 0.03
	clockWarning   = 0.10
	// burstSeconds is less than any engine takes for a token. Tokens that arrive closer together were held back.
	burstSeconds = 100e-6
)

// arrivalSeconds returns how long a generation took to decode by the arrival of its tokens, if that can tell.
func arrivalSeconds(g *records.Generation, workload *records.Workload) (seconds float64, can bool) {
	s := g.Stream
	if s == nil || s.FirstCount == 0 {
		return 0, false
	}
	later, span := steps(g, workload)+1-s.FirstCount, s.Last-s.First
	if later <= 0 || span/float64(later) < burstSeconds && span < s.First-s.Sent {
		return 0, false
	}
	// Tokens on the heels of the first were not seen being made, so they get the pace of the rest.
	heel := 1e6 * min(burstSeconds, span/float64(later)/5)
	if together := slices.IndexFunc(s.Gaps, func(gap int) bool { return float64(gap) >= heel }); together > 0 && together < later {
		later -= together
	}
	return span * float64(steps(g, workload)) / float64(later), span > 0
}

// A serverClock is what the warm generations of a server show of the ways to time it.
type serverClock struct {
	own     bool    // it gave its own figure for each
	paced   bool    // most arrived as they were made
	claimed float64 // if both, the median of its figure over ours
}

func (j *judge) serverClock(arm records.Arm, workload *records.Workload) (c serverClock, timed bool) {
	var ratios []float64
	all, own, paced := 0, 0, 0
	for _, g := range j.warmGenerations(arm, workload) {
		if g.Stream == nil || steps(g, workload) == 0 {
			continue
		}
		all++
		seconds, can := arrivalSeconds(g, workload)
		if can {
			paced++
		}
		if g.Stream.ServerTimed {
			own++
		}
		if can && g.Stream.ServerTimed {
			ratios = append(ratios, g.DecodeSeconds/seconds)
		}
	}
	c = serverClock{own: own == all, paced: 2*paced > all, claimed: 1}
	if c.paced && ratios != nil {
		c.claimed = median(ratios)
	}
	return c, all > 0
}

// chooseClock times the servers' legs again, in the judge's own copy, where their own figures will not do.
func (j *judge) chooseClock() {
	workload := j.campaign.TimedWorkload()
	if workload == nil || j.firstRules() || j.campaign.Task != records.Generate {
		return
	}
	var servers []records.Arm
	byArrival, whyWhole := false, ""
	for _, arm := range j.campaign.Arms {
		c, timed := j.serverClock(arm, workload)
		if arm.Server == nil || !timed {
			continue
		}
		servers = append(servers, arm)
		off := math.Abs(c.claimed - 1)
		byArrival = byArrival || c.paced && (!c.own || off > clockTolerance)
		if off > clockWarning {
			j.warn("%s reports %.3g× the decode time in which its tokens arrived, so capbench's clock is used instead: check the server's timings", arm.Name, c.claimed)
		}
		if !c.paced && !c.own && whyWhole == "" {
			whyWhole = fmt.Sprintf("%s does not stream its tokens as it makes them, or does not say how many each event has, so their arrival cannot time decoding", arm.Name)
		}
	}
	if byArrival {
		j.retime(servers, workload, func(g *records.Generation) {
			if seconds, can := arrivalSeconds(g, workload); can {
				g.DecodeSeconds, g.IncludesPrefill = seconds, false
			}
		})
	}
	for i, arm := range servers {
		for _, baseline := range servers[:i] {
			if whyWhole == "" {
				whyWhole = j.unseenSaving(baseline, arm)
			}
		}
	}
	if whyWhole != "" {
		j.warn("%s. Every server is therefore timed by the whole request, prefill included", whyWhole)
		j.retime(servers, workload, func(g *records.Generation) {
			g.DecodeSeconds, g.IncludesPrefill = g.Stream.Last-g.Stream.Sent, true
		})
	}
}

// retime changes the arms' streamed generations, and leaves the caller's legs as they are.
func (j *judge) retime(arms []records.Arm, workload *records.Workload, change func(*records.Generation)) {
	j.legs = slices.Clone(j.legs)
	for _, arm := range arms {
		for _, leg := range j.finishedLegs(arm.Name, workload) {
			leg.Generations = slices.Clone(leg.Generations)
			for i := range leg.Generations {
				if g := &leg.Generations[i]; g.Stream != nil && steps(g, workload) > 0 {
					change(g)
				}
			}
		}
	}
}

// median returns 0 for no values.
func median(values []float64) float64 {
	middle, err := stats.Median(values)
	if err != nil {
		return 0
	}
	return middle
}
