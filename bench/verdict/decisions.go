package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/montanaflynn/stats"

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

// A decisionTally is how one arm's answers fared against those that are taken to be right.
type decisionTally struct {
	buckets       []records.Bucket
	disagreements []records.Disagreement
	over          []string // what is past its limit in each bucket
	answers       int
	unequal       bool
	largestKL     float64
	miscounted    string // the first request of which the two made different numbers of tokens
}

// A heldQuestion is one question of one request. It counts once however often it was asked, and by its worst answer.
type heldQuestion struct {
	kl           float64
	disagreement *records.Disagreement
}

// tally sets each answer against the first of the right ones to the same request.
func (r *decisionRules) tally(right, answers []answer) (t decisionTally) {
	type key struct {
		request
		question string
	}
	first := map[request]answer{}
	for _, a := range slices.Backward(right) {
		first[a.request] = a
	}
	held, byBucket := map[key]*heldQuestion{}, map[int][]*heldQuestion{}
	for _, a := range answers {
		expected, found := first[a.request]
		if !found || expected.Generation == a.Generation {
			continue
		}
		t.note(expected, a)
		bucket := bucketOf(a.length())
		for _, gap := range a.against(expected) {
			asked := key{a.request, gap.Question}
			q := held[asked]
			if q == nil {
				q = &heldQuestion{}
				held[asked] = q
				byBucket[bucket] = append(byBucket[bucket], q)
			}
			q.kl = max(q.kl, gap.KL)
			if gap.Disagrees && q.disagreement == nil {
				q.disagreement = &records.Disagreement{
					Workload: a.workload.Name, Prompt: a.Prompt, InputTokens: a.length(), Question: gap.Question,
					TopTwo: [2][]records.Option{decisions.TopTwo(expected.Calls.Decisions[gap.Question]), decisions.TopTwo(a.Calls.Decisions[gap.Question])},
				}
			}
		}
	}
	for _, upTo := range Buckets() {
		t.addBucket(upTo, byBucket[upTo], r.campaign.Limits)
	}
	return t
}

func (t *decisionTally) note(expected, a answer) {
	t.answers++
	t.unequal = t.unequal || !decisions.Equal(expected.Calls.Decisions, a.Calls.Decisions)
	theirs, ours := expected.Calls.InputTokens, a.Calls.InputTokens
	if theirs != ours && min(theirs, ours) > 0 && t.miscounted == "" {
		t.miscounted = fmt.Sprintf("%d input tokens in %s, against %d", ours, a.place(), theirs)
	}
}

func (t *decisionTally) addBucket(upTo int, questions []*heldQuestion, limits records.Limits) {
	if questions == nil {
		t.buckets = append(t.buckets, records.Bucket{UpTo: upTo})
		return
	}
	var kl []float64
	disagreed := 0
	for _, q := range questions {
		kl = append(kl, q.kl)
		if q.disagreement != nil {
			disagreed++
			t.disagreements = append(t.disagreements, *q.disagreement)
		}
	}
	mean, _ := stats.Mean(kl) // fails only on no input
	bucket := records.Bucket{UpTo: upTo, Steps: len(kl), MeanKL: &mean, MaxKL: new(slices.Max(kl)), Agreement: new(1 - float64(disagreed)/float64(len(kl)))}
	t.buckets, t.largestKL = append(t.buckets, bucket), max(t.largestKL, *bucket.MaxKL)
	over := overKL(bucket, limits)
	if disagreed > limits.Disagreements {
		over = append(over, "the top choice differs in "+plural(disagreed, "question"))
	}
	if over != nil {
		t.over = append(t.over, fmt.Sprintf("requests up to %d tokens: %s", upTo, strings.Join(over, ", ")))
	}
}

func (t decisionTally) finding() finding {
	all := "all " + plural(t.answers, "answer")
	switch {
	case t.over != nil:
		return finding{verdict: records.Divergent, detail: strings.Join(t.over, "; ")}
	case t.disagreements != nil:
		return finding{verdict: records.Close, detail: fmt.Sprintf("%s, with a KL of at most %.2g and %s", all, t.largestKL, plural(len(t.disagreements), "allowed disagreement"))}
	case t.unequal:
		return finding{verdict: records.Close, detail: fmt.Sprintf("%s, with a KL of at most %.2g", all, t.largestKL)}
	}
	return finding{verdict: records.Identical, detail: all}
}

// withExample is for a check that has no comparison to list its disagreements.
func (t decisionTally) withExample() finding {
	found := t.finding()
	if found.verdict != records.Divergent || t.disagreements == nil {
		return found
	}
	d := t.disagreements[0]
	var tops [2][]string
	for side, options := range d.TopTwo {
		for _, option := range options {
			tops[side] = append(tops[side], fmt.Sprintf("%.60q %.4g", option.Key, option.Probability))
		}
	}
	found.detail += fmt.Sprintf(". Question %.60q in request %d of workload %s has %s, against %s", d.Question, d.Prompt, d.Workload, listed(tops[1]), listed(tops[0]))
	return found
}

// oneAtATime leaves out the answers that the rules for load judge.
func (r *decisionRules) oneAtATime(arm int) []answer {
	return slices.DeleteFunc(slices.Clone(r.answers[arm]), func(a answer) bool { return a.workload.Name == LoadWorkload })
}

func (r *decisionRules) checkAlone(i int) {
	arm, answers := r.campaign.Arms[i], r.oneAtATime(i)
	r.timeRequests(i)
	t := r.tally(answers, answers)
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
	t := r.tally(right, r.answers[i])
	found := t.withExample()
	found.detail += ", against " + saved.File
	check := records.Check{Arm: arm.Name, Baseline: records.ReferenceName}
	r.warnOfCounts(check, t)
	r.hold(check, found, looser(arm, records.Arm{Match: saved.Match}), doubtOf(t, right, r.answers[i]))
}

func (r *decisionRules) compare(c *records.Comparison, k, i int) {
	baseline, arm := r.campaign.Arms[k], r.campaign.Arms[i]
	check := records.Check{Gate: records.GateTokens, Arm: arm.Name, Baseline: baseline.Name}
	t := r.tally(r.answers[k], r.answers[i])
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
