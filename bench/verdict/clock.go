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

// A server's figure is grossly off if it and ours differ by more than both of these.
const (
	grossRatio   = 1.25
	grossSeconds = 0.005
	// longPrompt is the fewest tokens whose prefill would show in a decode time.
	longPrompt = 512
	// fewestTimedSteps keeps one late token from being most of an answer.
	fewestTimedSteps = 5
)

// checkServerClock holds a server's own figures to ours in the untimed workloads, where nothing depends on them but
// whatever else its users time with them. A busy machine delays a few answers, so it takes a third of them to fail:
// of all, or of those to long prompts, where a clock that starts before the prefill has ended shows.
func (j *judge) checkServerClock(arm records.Arm) {
	if j.firstRules() || arm.Server == nil {
		return
	}
	var all, long struct {
		compared, off int
		first         string
	}
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		if workload.Timed || workload.Concurrency > 1 {
			continue
		}
		for prompt, samples := range j.allSamples(arm.Name, workload) {
			class := &all
			if workload.Prompts[prompt].Size() >= longPrompt {
				class = &long
			}
			for _, s := range samples {
				ours, can := arrivalSeconds(s.Generation, workload)
				if !can || !s.Stream.ServerTimed || steps(s.Generation, workload) < fewestTimedSteps {
					continue
				}
				class.compared++
				// A pause of capbench's own lengthens the whole, but not the usual wait for a token.
				if grosslyOver(s.DecodeSeconds, ours) || grosslyOver(min(ours, usualSeconds(s.Stream)), s.DecodeSeconds) {
					class.off++
					if class.first == "" {
						class.first = fmt.Sprintf("in %s it reports %.1f ms for tokens that arrived in %.1f ms", s.place(), 1e3*s.DecodeSeconds, 1e3*ours)
					}
				}
			}
		}
	}
	switch check := (records.Check{Gate: records.GateSpeed, Arm: arm.Name}); {
	case all.off >= 2 && 3*all.off >= all.compared:
		j.add(check, records.Fail, "the server's decode time disagrees with capbench's clock in %d of %d answers: %s", all.off, all.compared, all.first)
	case long.off >= 2 && 3*long.off >= long.compared:
		j.add(check, records.Fail, "the server's decode time disagrees with capbench's clock after %d of %d long prompts, as if it included prefill: %s", long.off, long.compared, long.first)
	case all.compared+long.compared > 0:
		j.add(check, records.Pass, "the server's decode time agrees with capbench's clock in %d of %s", all.compared+long.compared-all.off-long.off, plural(all.compared+long.compared, "answer"))
	}
}

func grosslyOver(more, less float64) bool { return more > grossRatio*less && more > less+grossSeconds }

// usualSeconds returns how long a stream would have taken if every token had come after the median wait.
func usualSeconds(s *records.Stream) float64 {
	if len(s.Gaps) == 0 {
		return s.Last - s.First
	}
	return median(stats.LoadRawData(s.Gaps)) * float64(len(s.Gaps)) / 1e6
}

// median returns 0 for no values.
func median(values []float64) float64 {
	middle, err := stats.Median(values)
	if err != nil {
		return 0
	}
	return middle
}
