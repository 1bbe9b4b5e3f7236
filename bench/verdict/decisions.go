package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/capbench/capbench/bench/internal/decisions"
	"github.com/capbench/capbench/records"
)

// decisionRules judge probabilities in buckets of length: on their mean KL divergence, their largest, and the top choice.
type decisionRules struct {
	*judge
	answers [][]answer       // by arm
	alone   []records.Tokens // what each arm's own checks found
}

// An answer is one response. A reference's has only the sample's Calls.
type answer struct {
	sample
	request  request
	rounding float64 // of all its engine's probabilities
}

// A request is all of a prompt that makes it another question.
type request struct {
	body            string
	length, variant int
}

func requestOf(prompt records.Prompt) request {
	return request{prompt.Request, prompt.Length, prompt.Variant}
}

func newDecisionRules(j *judge) *decisionRules {
	r := &decisionRules{judge: j, alone: make([]records.Tokens, len(j.campaign.Arms))}
	for _, arm := range j.campaign.Arms {
		var all []answer
		for _, s := range j.callsOf(arm.Name) {
			if s.Calls.Decisions != nil {
				all = append(all, answer{sample: s, request: requestOf(s.workload.Prompts[s.Prompt])})
			}
		}
		r.answers = append(r.answers, withRounding(all))
	}
	return r
}

func withRounding(answers []answer) []answer {
	var all []records.Decisions
	for _, a := range answers {
		all = append(all, a.Calls.Decisions)
	}
	rounding := decisions.Rounding(all)
	for i := range answers {
		answers[i].rounding = rounding
	}
	return answers
}

func (a answer) against(right answer) []decisions.Gap {
	return decisions.Compare(decisions.Answer{Decisions: right.Calls.Decisions, Rounding: right.rounding}, decisions.Answer{Decisions: a.Calls.Decisions, Rounding: a.rounding})
}

// length is the engine's own count, or else as much as is known of the request.
func (a answer) length() int { return cmp.Or(a.Calls.InputTokens, a.workload.Prompts[a.Prompt].Size()) }

// bucketOf returns the upper end of a length's bucket. The last takes whatever is longer.
func bucketOf(length int) int {
	ends := Buckets()
	at, _ := slices.BinarySearch(ends, length)
	return ends[min(at, len(ends)-1)]
}

// oneAtATime leaves out the answers that the rules for load judge.
func (r *decisionRules) oneAtATime(arm int) []answer {
	return slices.DeleteFunc(slices.Clone(r.answers[arm]), func(a answer) bool { return a.workload.Name == LoadWorkload })
}

func (r *decisionRules) checkAlone(i int) {
	arm, answers := r.campaign.Arms[i], r.oneAtATime(i)
	r.timeRequests(i)
	t := r.tally(answers, answers, false)
	found := t.withExample()
	found.detail = "against itself, " + found.detail
	if found.verdict == records.Divergent {
		found.verdict = records.Nondeterministic
	}
	all := r.callsOf(arm.Name)
	if at := slices.IndexFunc(all, func(s sample) bool { return s.NonFinite }); at >= 0 {
		found = finding{verdict: records.Degenerate, detail: "its probabilities are not numbers in " + all[at].place()}
	} else if t.answers == 0 {
		return
	}
	r.alone[i] = found.verdict
	r.hold(records.Check{Arm: arm.Name}, found, arm.Match, "")
}

func (r *decisionRules) checkSaved(i int) {
	saved := r.campaign.Reference
	if saved == nil || len(r.campaign.Workloads) == 0 {
		return
	}
	var right []answer
	prompts := r.campaign.Workloads[0].Prompts
	for k, saying := range saved.Sayings[:min(len(saved.Sayings), len(prompts))] {
		if saying.Calls != nil {
			right = append(right, answer{sample: sample{Generation: &records.Generation{Calls: saying.Calls}}, request: requestOf(prompts[k])})
		}
	}
	arm, right := r.campaign.Arms[i], withRounding(right)
	t := r.tally(right, r.answers[i], arm.Match == records.MatchNearTie)
	found := t.withExample()
	found.detail += ", against " + saved.File
	check := records.Check{Arm: arm.Name, Baseline: records.ReferenceName}
	r.warnOfCounts(check, t)
	r.hold(check, found, looser(arm, records.Arm{Match: saved.Match}), doubtOf(t, right, r.answers[i]))
}

func (r *decisionRules) compare(c *records.Comparison, k, i int) {
	baseline, arm := r.campaign.Arms[k], r.campaign.Arms[i]
	check := records.Check{Gate: records.GateTokens, Arm: arm.Name, Baseline: baseline.Name}
	t := r.tally(r.answers[k], r.answers[i], baseline.Match == records.MatchNearTie || arm.Match == records.MatchNearTie)
	found := t.finding()
	c.Tokens, c.Coverage, c.Buckets, c.Disagreements = found.verdict, found.detail, t.buckets, t.disagreements
	if found.verdict == records.Divergent {
		c.Coverage = "in " + plural(len(t.over), "bucket")
	}
	if t.answers == 0 {
		c.Tokens, c.Coverage = records.Unproven, "no request was answered by both arms"
		r.add(check, records.Unchecked, "%s", c.Coverage)
		return
	}
	for _, own := range []records.Tokens{r.alone[k], r.alone[i]} {
		if isWorse(own, records.Divergent) && isWorse(own, c.Tokens) {
			c.Tokens = own
		}
	}
	r.warnOfCounts(check, t)
	r.hold(check, found, looser(baseline, arm), doubtOf(t, r.answers[k], r.answers[i]))
}

func (r *decisionRules) warnOfCounts(check records.Check, t decisionTally) {
	if t.miscounted != "" {
		r.warn("%s counts %s in %s: they encode a request differently, so their speeds are not of the same work", check.Arm, t.miscounted, check.Baseline)
	}
}

// doubtOf says why two engines' answers could agree with nothing right in either, or is "".
func doubtOf(t decisionTally, right, answers []answer) string {
	switch {
	case t.answers == 0:
		return "nothing could be compared"
	case max(right[0].rounding, answers[0].rounding) >= decisions.Coarse:
		return "probabilities are given to two decimals at most, which can hide a divergence past the limits"
	case ignoresRequests(right):
		return "every request has the same probabilities, as it would from two broken engines"
	}
	return ""
}

// ignoresRequests reports whether no question is answered by anything but even odds, or several requests are all
// answered alike.
func ignoresRequests(answers []answer) bool {
	even, alike, requests := true, true, map[request]bool{}
	for _, a := range answers {
		requests[a.request] = true
		alike = alike && decisions.Equal(a.Calls.Decisions, answers[0].Calls.Decisions)
		for _, options := range a.Calls.Decisions {
			all := slices.Collect(maps.Values(options))
			even = even && (all == nil || slices.Min(all) == slices.Max(all))
		}
	}
	return even || alike && len(requests) > 1
}

func (r *decisionRules) covered() string {
	lengths, filled := map[request]int{}, map[int]bool{}
	for _, a := range slices.Concat(r.answers...) {
		byAll := !slices.ContainsFunc(r.answers, func(own []answer) bool {
			return !slices.ContainsFunc(own, func(other answer) bool { return other.request == a.request })
		})
		if _, seen := lengths[a.request]; !seen && byAll {
			lengths[a.request], filled[bucketOf(a.length())] = a.length(), true
		}
	}
	if len(lengths) == 0 {
		return ""
	}
	all := slices.Sorted(maps.Values(lengths))
	text := fmt.Sprintf("%s of %d to %d tokens, in %d of the %d buckets", plural(len(all), "request"), all[0], all[len(all)-1], len(filled), len(Buckets()))
	if !slices.ContainsFunc(r.verdict.Arms, func(arm records.ArmResult) bool { return arm.LongestWaitSeconds == nil }) {
		text += "; a short one beside two long ones"
	}
	return text + "."
}
