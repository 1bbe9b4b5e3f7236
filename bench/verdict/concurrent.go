package verdict

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// questionOf returns what a prompt asks, whenever it is asked and for however many tokens.
func questionOf(prompt records.Prompt) string {
	prompt.MaxTokens, prompt.Cache, prompt.Wait, prompt.After = 0, false, false, 0
	return fmt.Sprint(prompt)
}

// firstAsked returns, for each of a workload's prompts, the index of the first that asks the same question.
func firstAsked(workload *records.Workload) []int {
	first, seen := make([]int, len(workload.Prompts)), map[string]int{}
	for i, prompt := range workload.Prompts {
		key := questionOf(prompt)
		if _, asked := seen[key]; !asked {
			seen[key] = i
		}
		first[i] = seen[key]
	}
	return first
}

// Disputed returns every distinct greedy answer, of any arm, to the questions of a workload that got more than one, and
// a prompt that asks each. An answer that is only the start of another is left out. Under load, a leg that is fed these
// shows whether they are all near-ties.
func Disputed(workload *records.Workload, legs []records.Leg) (prompts []int, answers [][]int32) {
	first := firstAsked(workload)
	byQuestion := make([][][]int32, len(first))
	for _, leg := range legs {
		for _, g := range leg.Generations {
			if leg.Workload == workload.Name && leg.Forced == nil && len(g.Tokens) > 0 && workload.Prompts[g.Prompt].Temperature == 0 {
				byQuestion[first[g.Prompt]] = append(byQuestion[first[g.Prompt]], g.Tokens)
			}
		}
	}
	for prompt, all := range byQuestion {
		slices.SortFunc(all, slices.Compare) // so that each stands just before those that begin with it
		var distinct [][]int32
		for i, answer := range all {
			if i+1 == len(all) || commonPrefix(answer, all[i+1]) < len(answer) {
				distinct = append(distinct, answer)
			}
		}
		if len(distinct) > 1 {
			prompts, answers = append(prompts, slices.Repeat([]int{prompt}, len(distinct))...), append(answers, distinct...)
		}
	}
	return prompts, answers
}

type auditKey struct {
	arm, workload string
	prompt        int
}

func (j *judge) indexAudits() {
	j.audits, j.unfed, j.asked = map[auditKey][]sample{}, map[auditKey]sample{}, map[*records.Workload][]int{}
	for i := range j.legs {
		leg := &j.legs[i]
		for k := range min(len(leg.Audits), len(leg.Forced), len(leg.Generations)) {
			s, key := sample{Generation: &leg.Generations[k], leg: leg}, auditKey{leg.Arm, leg.Workload, leg.Audits[k]}
			switch longest, found := j.unfed[key]; {
			case s.Prompt != k:
			case s.Forced && len(s.Tokens) == len(leg.Forced[k]):
				j.audits[key] = append(j.audits[key], s)
			case !s.Forced && (!found || len(s.Tokens) > len(longest.Tokens)):
				j.unfed[key] = s
			}
		}
	}
}

func (j *judge) auditKeyOf(arm string, answer sample) auditKey {
	if j.asked[answer.workload] == nil {
		j.asked[answer.workload] = firstAsked(answer.workload)
	}
	return auditKey{arm, answer.workload.Name, j.asked[answer.workload][answer.Prompt]}
}

// auditOf returns what arm picked at each step when it was fed an answer, or a longer one that begins with it.
func (j *judge) auditOf(arm string, answer sample) (fed sample, found bool) {
	for _, audit := range j.audits[j.auditKeyOf(arm, answer)] {
		forced := audit.leg.Forced[audit.Prompt]
		if shared := commonPrefix(forced, answer.Tokens); shared > 0 && shared == len(answer.Tokens) && (shared == len(forced) || !j.firstRules()) {
			fed, found = audit, true
		}
	}
	fed.workload = answer.workload
	return fed, found
}

// audited judges two answers that part under concurrency, by the first rules. They are a tie if both their arms, each running alone, put
// every token of both near their best.
func (j *judge) audited(a, b sample) finding {
	first := j.difference(a, b, firstParting(a, b))
	found := finding{verdict: records.Identical, first: first}
	var fed [2]sample
	for i, answer := range []sample{a, b} {
		for _, arm := range slices.Compact([]string{a.leg.Arm, b.leg.Arm}) {
			audit, made := j.auditOf(arm, answer)
			if !made {
				first.Verdict = records.Unexplained
				return finding{verdict: first.Verdict, first: first}
			}
			found = worse(found, j.strayings(answer, audit))
			if arm == answer.leg.Arm {
				fed[i] = audit
			}
		}
	}
	j.weigh(first, fed)
	found.first = first
	if !isWorse(found.verdict, first.Verdict) {
		found.verdict, found.fault = first.Verdict, nil
	}
	if !isTie(first.Verdict) || isTie(found.verdict) {
		found.fault = nil
	}
	return found
}

// strayings finds the step at which an answer is furthest from what an arm picked when it was fed that answer.
func (j *judge) strayings(answer, audit sample) finding {
	found := finding{verdict: records.Identical}
	for step, token := range answer.Tokens {
		if token == audit.Tokens[step] {
			continue
		}
		d := j.difference(answer, audit, step)
		j.weigh(d, [2]sample{audit, audit})
		found = worse(found, finding{verdict: d.Verdict, fault: d})
	}
	return found
}

// underConcurrency judges an arm that disagrees with itself, by its match.
func (j *judge) underConcurrency(first, second sample, match records.Match) finding {
	found := j.audited(first, second)
	found.detail = fmt.Sprintf("%s parts from itself with %d requests in flight", first.leg.Arm, first.workload.Concurrency)
	if passes(found.verdict, match) {
		return found
	}
	why := found.verdict
	found = j.disagreement(first, second)
	found.detail += fmt.Sprintf(", with %d requests in flight: that is %s, which match: %s does not allow", first.workload.Concurrency, why, match)
	return found
}
