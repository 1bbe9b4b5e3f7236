package verdict

import (
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// No processor makes a token in a nanosecond, and no model is small enough to take under a tenth of a microsecond.
const (
	impossibleSpeed = 1e9
	unlikelySpeed   = 1e7
)

// warmGenerations returns those that count for an arm's speed.
func (j *judge) warmGenerations(arm records.Arm, workload *records.Workload) (all []*records.Generation) {
	for _, leg := range j.soundLegs(arm.Name, workload) {
		_, warm := byWarmth(leg, workload)
		all = append(all, warm...)
	}
	return all
}

// hasDoubtfulCount reports whether a generation is only assumed to have max_tokens, and its output says otherwise.
func (j *judge) hasDoubtfulCount(workload *records.Workload, g *records.Generation) bool {
	if j.firstRules() || len(g.Tokens) > 0 || g.TokenCount > 0 {
		return false
	}
	return g.AtEndOfText() || g.Text != nil && len(ownText(g, workload)) < workload.TokensFor(g.Prompt) // a token has a byte at least
}

// uncounted returns a warm generation for want of whose length the arm has no speed, or nil. An engine that prints
// its own tok/s needs none.
func (j *judge) uncounted(arm records.Arm, workload *records.Workload) *records.Generation {
	if arm.Patterns != nil && arm.Patterns.TokensPerSecond != "" {
		return nil
	}
	for _, g := range slices.Concat(j.allSamples(arm.Name, workload)...) {
		if j.hasDoubtfulCount(workload, g.Generation) {
			return g.Generation
		}
	}
	return nil
}

// checkSpeed says what stands against an arm's own figure.
func (j *judge) checkSpeed(arm records.Arm, legs []records.LegSpeed) {
	j.checkServerClock(arm)
	workload := j.campaign.TimedWorkload()
	if workload == nil || j.firstRules() {
		return
	}
	const remedy = "check its clock's unit, and that it waits for the device"
	warm := j.warmGenerations(arm, workload)
	switch check := (records.Check{Gate: records.GateSpeed, Arm: arm.Name}); {
	case j.uncounted(arm, workload) != nil:
		j.add(check, records.Unchecked, "%s gave no count of tokens, and its output is not that of %d: give its ids or a token_count", arm.Name, workload.MaxTokens)
	case exceeds(j.legSpeeds(arm, workload), impossibleSpeed):
		j.add(check, records.Unchecked, "%s reports over a billion %s, which no device reaches: %s", arm.Name, j.campaign.Task.Unit(), remedy)
	case slices.ContainsFunc(warm, func(g *records.Generation) bool { return g.Calls != nil && timedTokens(g, workload) == 0 }):
		j.add(check, records.Unchecked, "%s does not say how long each request is: give usage.input_tokens in its responses", arm.Name)
	case legs == nil && slices.ContainsFunc(warm, func(g *records.Generation) bool { return steps(g, workload) > 0 }):
		j.add(check, records.Unchecked, "%s does not say when each request decoded, which a total of several in flight needs: give stream in its results", arm.Name)
	case legs == nil && warm != nil:
		j.add(check, records.Unchecked, "no warm generation of %s had a decode step to time: make it go on past end-of-text, or try another prompt", arm.Name)
	case exceeds(legs, unlikelySpeed):
		j.warn("%s reports over ten million %s: %s", arm.Name, j.campaign.Task.Unit(), remedy)
	default:
		j.warnOfLittleDecoding(arm)
	}
	j.warnOfEarlyStops(arm, workload, warm)
}

func exceeds(legs []records.LegSpeed, speed float64) bool {
	return slices.ContainsFunc(legs, func(leg records.LegSpeed) bool { return leg.TokensPerSecond > speed })
}

func (j *judge) warnOfEarlyStops(arm records.Arm, workload *records.Workload, warm []*records.Generation) {
	var lengths []int
	for _, g := range warm {
		if length := steps(g, workload) + 1; length < workload.TokensFor(g.Prompt) {
			lengths = append(lengths, length)
		}
	}
	if lengths == nil {
		return
	}
	after := fmt.Sprint(slices.Min(lengths))
	if slices.Max(lengths) > slices.Min(lengths) {
		after += fmt.Sprint(" to ", slices.Max(lengths))
	}
	j.warn("%s stopped early in %d of %s, after %s of %d tokens, so its speed is that of a shorter decode",
		arm.Name, len(lengths), plural(len(warm), "warm generation"), after, workload.MaxTokens)
}

// believesRatio reports whether two arms' speeds may be set against each other, and else adds a check that says why.
func (j *judge) believesRatio(baseline, arm records.Arm) bool {
	if j.firstRules() {
		return true
	}
	check := records.Check{Gate: records.GateSpeed, Arm: arm.Name, Baseline: baseline.Name}
	if saving := j.unseenSaving(baseline, arm); saving != "" {
		j.add(check, records.Unchecked, "%s: stop the engine's clock only once the device has finished", saving)
		return false
	}
	return true
}

// checkFairness takes back a verdict on speed that a difference between two arms' clocks could have made.
func (j *judge) checkFairness(c *records.Comparison, baseline, arm records.Arm) {
	with, without, favoured := baseline, arm, records.Faster
	if j.includesPrefill(arm) {
		with, without, favoured = arm, baseline, records.Slower
	}
	if c.Ratio == nil || !j.includesPrefill(with) || j.includesPrefill(without) {
		return
	}
	unfair := fmt.Sprintf("the timing of %s includes prefill and that of %s does not, so their ratio is unfair to %[1]s", with.Name, without.Name)
	j.warn("%s", unfair)
	if !j.firstRules() && (c.Speed == favoured || c.Speed == records.Equivalent) {
		c.Speed, c.Low, c.High = records.NotJudged, nil, nil
		j.add(records.Check{Gate: records.GateSpeed, Arm: arm.Name, Baseline: baseline.Name}, records.Unchecked, "their clocks start at different points: time both alike")
	}
}

func (j *judge) includesPrefill(arm records.Arm) bool {
	workload := j.campaign.TimedWorkload()
	return workload != nil && slices.ContainsFunc(j.warmGenerations(arm, workload), func(g *records.Generation) bool { return g.IncludesPrefill })
}

// explainMedians is for a reader who divides the table's two figures, and gets the other side of 1.
func (j *judge) explainMedians(c records.Comparison, baseline, arm records.ArmResult) {
	if c.Ratio == nil || baseline.TokensPerSecond == nil || arm.TokensPerSecond == nil {
		return
	}
	const shown = 0.001 // the least that a report's digits show
	medians := *arm.TokensPerSecond / *baseline.TokensPerSecond
	apart := (medians-1)*(*c.Ratio-1) < 0 && min(math.Abs(medians-1), math.Abs(*c.Ratio-1)) >= shown
	if !apart || c.Speed == records.Equivalent && math.Abs(medians-1) <= j.campaign.Limits.Equivalence {
		return
	}
	j.warn("the medians put %s at %.3f× %s, but the paired ratio is %.3f (%s). Go by the ratio: it sets each leg against the one that ran beside it, "+
		"while the two medians may come from different triples", c.Arm, medians, c.Baseline, *c.Ratio, c.Speed)
}
