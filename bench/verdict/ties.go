package verdict

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// explain judges two generations that part. A tie excuses one step and never the rest, so every later step is
// judged too, from legs in which both arms were fed the baseline's tokens.
func (j *judge) explain(baseline, arm sample, covered *coverage) finding {
	step := firstParting(baseline, arm)
	if !hasIDs(baseline, arm) {
		d := j.difference(baseline, arm, step)
		d.Verdict = records.Unexplained
		return finding{verdict: d.Verdict, first: d}
	}
	var fed [2]sample
	for i, own := range []sample{baseline, arm} {
		fed[i] = j.followUp(own, baseline.Tokens)
		if fed[i].NonFinite {
			return j.againstItself(own, fed[i], records.MatchIdentical)
		}
		// Up to the parting it had its own tokens, so it must have said the same again.
		if upTo := min(step+1, len(own.Tokens)); len(fed[i].Tokens) < upTo || !slices.Equal(fed[i].Tokens[:upTo], own.Tokens[:upTo]) {
			return j.disagreement(own, fed[i])
		}
	}

	first := j.difference(baseline, arm, step)
	j.weigh(first, fed)
	if len(baseline.Tokens) != len(arm.Tokens) {
		first.Verdict = records.Divergent
	}
	found := finding{verdict: first.Verdict, first: first}
	if !isTie(found.verdict) {
		return found
	}
	if !fed[1].Forced || !slices.Equal(fed[0].Tokens, baseline.Tokens) || len(fed[1].Tokens) != len(baseline.Tokens) {
		if step+1 < len(baseline.Tokens) && covered.stoppedAt == "" {
			covered.stoppedAt = fmt.Sprintf("to step %d of %d", step, len(baseline.Tokens))
		}
		return found
	}
	for step++; step < len(baseline.Tokens) && found.verdict != records.Divergent; step++ {
		if fed[0].Tokens[step] == fed[1].Tokens[step] {
			continue
		}
		later := j.difference(fed[0], fed[1], step)
		j.weigh(later, fed)
		if isWorse(later.Verdict, found.verdict) {
			found.verdict = later.Verdict
			if !isTie(later.Verdict) {
				found.fault = later
			}
		}
	}
	return found
}

// followUp returns the generation in which own's arm was asked again, to be fed tokens. Without one it returns own.
func (j *judge) followUp(own sample, tokens []int32) sample {
	for i := range j.legs {
		leg := &j.legs[i]
		if leg.Arm != own.leg.Arm || leg.Workload != own.workload.Name || own.Prompt >= len(leg.Forced) || !slices.Equal(leg.Forced[own.Prompt], tokens) {
			continue
		}
		// Generations are in order, and such a leg has one repeat.
		if own.Prompt < len(leg.Generations) {
			if g := &leg.Generations[own.Prompt]; g.Prompt == own.Prompt && (len(g.Top) > 0 || g.NonFinite) {
				return sample{g, leg, own.workload}
			}
		}
	}
	return own
}

// weigh fills in both sides' best tokens at a difference, and its verdict.
func (j *judge) weigh(d *records.Difference, fed [2]sample) {
	if d.Sides[0].Token == nil || d.Sides[1].Token == nil {
		d.Verdict = records.Divergent
		return
	}
	picks := [2]int32{*d.Sides[0].Token, *d.Sides[1].Token}
	var verdicts []records.Tokens
	for i, s := range fed {
		var top []records.Logit
		if d.Step < len(s.Top) {
			top = s.Top[d.Step]
		}
		d.Sides[i].Best = j.choices(top, picks)
		if top != nil && d.Step < len(s.Tokens) && !j.firstRules() {
			top = withoutBanned(top, s.Tokens[d.Step], picks)
		}
		verdicts = append(verdicts, closeness(top, picks, j.campaign.Limits.NearTie))
	}
	d.Verdict = verdicts[0]
	if isWorse(verdicts[1], d.Verdict) {
		d.Verdict = verdicts[1]
	}
	// Rounding ties the logits in only one of the arms.
	if isTie(d.Verdict) && slices.Contains(verdicts, records.ExactTie) {
		d.Verdict = records.ExactTie
	}
}

// withoutBanned leaves out the tokens that a greedy engine ranks above its own pick, and that nobody picked. It was not
// allowed them: llama.cpp goes on past end-of-text by banning that token, and still lists it first.
func withoutBanned(top []records.Logit, own int32, picks [2]int32) []records.Logit {
	at := slices.IndexFunc(top, func(l records.Logit) bool { return l.Token == own })
	return slices.DeleteFunc(slices.Clone(top), func(l records.Logit) bool {
		return at >= 0 && l.Value > top[at].Value && !slices.Contains(picks[:], l.Token)
	})
}

// closeness says how near to its best logit one arm put both picks.
func closeness(top []records.Logit, picks [2]int32, nearTie float64) records.Tokens {
	if len(top) == 0 {
		return records.Unexplained
	}
	highest, lowest := top[0].Value, top[0].Value
	var picked []float64
	for _, logit := range top {
		highest, lowest = max(highest, logit.Value), min(lowest, logit.Value)
		if logit.Token == picks[0] || logit.Token == picks[1] {
			picked = append(picked, logit.Value)
		}
	}
	listed := len(picked) == len(picks)
	if listed {
		lowest = slices.Min(picked)
	}
	switch {
	case highest-lowest > nearTie: // a pick that is not listed lies under all that are
		return records.Divergent
	case !listed:
		return records.Unexplained
	case highest == lowest:
		return records.ExactTie
	}
	return records.NearTie
}
