package verdict

import (
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// fewestStrays is how many steps of an answer it takes to show without logits that it is not the model's.
const fewestStrays = 6

// fedBack judges two answers that part, by the token of either that is furthest from the first arm's best.
func (j *judge) fedBack(a, b sample) finding {
	first := j.difference(a, b, firstParting(a, b))
	first.Verdict = records.Unexplained
	found := finding{verdict: records.NearTie}
	var fed [2]sample
	for i, answer := range []sample{a, b} {
		if j.endsAlone(answer) {
			first.Verdict = records.Divergent
			return finding{verdict: first.Verdict, first: first, detail: fmt.Sprintf("%s ends early in %s, %s", answer.leg.Arm, answer.place(), loadOf(answer))}
		}
		var stray finding
		stray, fed[i] = j.againstFirstArm(answer)
		if stray.verdict == records.Divergent {
			stray.detail = fmt.Sprintf("%s is wrong in %s, %s", answer.leg.Arm, answer.place(), loadOf(answer))
		}
		found = worse(found, stray)
	}
	if fed[0].Generation != nil && fed[1].Generation != nil {
		j.weigh(first, fed)
	}
	if !isTie(first.Verdict) {
		if found.verdict != records.Unexplained { // or else this may be the very step that was left in doubt
			found = worse(found, finding{verdict: first.Verdict})
		}
		first.Verdict, found.fault = found.verdict, nil
	}
	found.first = first
	return found
}

// endsAlone reports whether an answer ended early where no near-tie with end-of-text can be the cause, since the
// first arm goes on past that token.
func (j *judge) endsAlone(answer sample) bool {
	endsEarly := func(s sample) bool {
		return s.AtEndOfText() && steps(s.Generation, s.workload)+1 < s.workload.TokensFor(s.Prompt)
	}
	if !endsEarly(answer) {
		return false
	}
	for i := range j.campaign.Workloads {
		if slices.ContainsFunc(slices.Concat(j.samples(j.campaign.Arms[0].Name, &j.campaign.Workloads[i])...), endsEarly) {
			return false
		}
	}
	return true
}

// againstFirstArm judges one answer by what the first arm picked when it ran alone, and returns that too if it is known.
func (j *judge) againstFirstArm(answer sample) (finding, sample) {
	arm := j.campaign.Arms[0].Name
	if audit, made := j.auditOf(arm, answer); made {
		found := j.strayings(answer, audit)
		switch {
		case found.verdict == records.Unexplained && straysThroughout(answer.Tokens, audit.Tokens):
			found.verdict = records.Divergent
		case found.verdict == records.Divergent && j.mayBeNoise(answer, audit):
			found.verdict = records.Unexplained
			found.detail = fmt.Sprintf("a token of %s is a little past near_tie, in an engine whose ties are nearly as wide", answer.place())
		}
		return found, audit
	}

	// An engine that cannot be fed has gone its own way, which judges an answer as far as the two agree and one step more.
	unexplained := finding{verdict: records.Unexplained}
	alone, asked := j.unfed[j.auditKeyOf(arm, answer)]
	if !asked || len(answer.Tokens) == 0 {
		return unexplained, sample{}
	}
	alone.workload = answer.workload
	step := commonPrefix(answer.Tokens, alone.Tokens)
	if step == min(len(answer.Tokens), len(alone.Tokens)) {
		return unexplained, sample{}
	}
	d := j.difference(answer, alone, step)
	j.weigh(d, [2]sample{alone, alone})
	return worse(unexplained, finding{verdict: d.Verdict, fault: d}), sample{}
}

// straysThroughout reports whether three quarters of an answer's steps, from the first that strays, are not what was picked
// there. After a near-tie an answer goes on as the model would have, and after a fault it does not.
func straysThroughout(answer, picks []int32) bool {
	first, strays := commonPrefix(answer, picks), 0
	for step := first; step < len(answer); step++ {
		if answer[step] != picks[step] {
			strays++
		}
	}
	return strays >= fewestStrays && 4*strays >= 3*(len(answer)-first)
}

// mayBeNoise reports whether an answer has just one token past the limit, within twice that, from an engine whose other
// tokens come within half of it. Quantised weights and experts make such noise, and thousands of tokens reach its tail.
func (j *judge) mayBeNoise(answer, audit sample) bool {
	limit := j.campaign.Limits.NearTie
	past := slices.DeleteFunc(gaps(answer.Tokens, audit), func(gap float64) bool { return gap <= limit })
	if len(past) != 1 || past[0] > 2*limit {
		return false
	}
	for _, audits := range j.audits {
		for _, other := range audits {
			if slices.ContainsFunc(gaps(other.leg.Forced[other.Prompt], other), func(gap float64) bool { return gap > limit/2 && gap <= limit }) {
				return true
			}
		}
	}
	return false
}

// gaps returns how far under an audit's pick each token lies that is not that pick, or infinity where that is not known.
func gaps(tokens []int32, audit sample) (all []float64) {
	for step, token := range tokens {
		if token == audit.Tokens[step] {
			continue
		}
		top, gap := stepOf(audit.Top, step), math.Inf(1)
		picked := slices.IndexFunc(top, func(l records.Logit) bool { return l.Token == audit.Tokens[step] })
		if at := slices.IndexFunc(top, func(l records.Logit) bool { return l.Token == token }); at >= 0 && picked >= 0 {
			gap = top[picked].Value - top[at].Value
		}
		all = append(all, gap)
	}
	return all
}
