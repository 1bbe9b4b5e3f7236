package verdict

import (
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// sameLogits is how far apart two logits may be for equal draws to have to give equal tokens.
const sameLogits = 1e-6

// A sampleTally is how the seeded samples of a pair of arms fared.
type sampleTally struct {
	finding
	all, agreed, agreedSteps int
	doubt                    string // why the last that could not be held to the other's may part
}

// compareSampled judges answers that were drawn with a seed. An engine need not repeat its draws, and the least change
// in a logit can turn one, so two arms are held to each other only where each repeats itself and their logits agree.
func (j *judge) compareSampled(c *records.Comparison, baseline, arm records.Arm) {
	var plain, batched sampleTally
	for i := range j.campaign.Workloads {
		if workload := &j.campaign.Workloads[i]; i > 0 && workload.Concurrency > 1 && j.campaign.Battery != nil {
			batched.add(j, workload, baseline, arm)
		} else {
			plain.add(j, workload, baseline, arm)
		}
	}
	j.reportSampled(c, plain, "", records.GateTokens, looser(baseline, arm))
	// Few engines draw the same in any batch, so the battery's doubts there leave the other tokens proven.
	j.reportSampled(c, batched, " in batches", records.GateBattery, looser(baseline, arm))
}

func (t *sampleTally) add(j *judge, workload *records.Workload, baseline, arm records.Arm) {
	if !slices.ContainsFunc(workload.Prompts, func(p records.Prompt) bool { return p.Temperature > 0 }) {
		return
	}
	theirs, question := j.samples(baseline.Name, workload), firstAsked(workload)
	for prompt, ours := range j.samples(arm.Name, workload) {
		if workload.Prompts[prompt].Temperature == 0 || len(ours) == 0 || len(theirs[prompt]) == 0 {
			continue
		}
		t.all++
		if isUnanimous(slices.Concat(theirs[prompt], ours)) {
			t.agreed++
			t.agreedSteps += steps(ours[0].Generation, workload) + 1
			continue
		}
		// An arm whose draws depend on who shares its batch may repeat itself by chance, but not in every batch.
		var everywhere []sample
		for other := range theirs {
			if question[other] == question[prompt] && workload.TokensFor(other) == workload.TokensFor(prompt) {
				everywhere = append(everywhere, theirs[other]...)
			}
		}
		if why := whyNotHeld(everywhere, ours); why != "" {
			t.doubt = why
			continue
		}
		d := j.difference(theirs[prompt][0], ours[0], firstParting(theirs[prompt][0], ours[0]))
		j.weigh(d, [2]sample{theirs[prompt][0], ours[0]})
		d.Verdict = records.Divergent
		t.finding = worse(t.finding, finding{verdict: d.Verdict, first: d})
	}
}

// reportSampled leaves the gate of doubts unchecked if samples part that may do so.
func (j *judge) reportSampled(c *records.Comparison, t sampleTally, where string, doubts records.Gate, match records.Match) {
	check := records.Check{Gate: records.GateTokens, Arm: c.Arm, Baseline: c.Baseline}
	all := plural(t.all, "seeded sample") + where
	parted := fmt.Sprintf("%d of %s", t.all-t.agreed, all)
	switch {
	case t.all == 0:
	case t.first != nil && match == records.MatchAny:
		j.add(check, records.Unchecked, "%s: %s part (allowed by match: any)", t.verdict, parted)
	case t.first != nil:
		j.add(check, records.Fail, "%s: %s part, though each arm repeats itself and their logits agree", t.verdict, parted)
		j.merge(c, t.finding, parted, t.agreedSteps)
	case t.agreed < t.all:
		check.Gate = doubts
		j.add(check, records.Unchecked, "%s part, which proves nothing, since %s", parted, t.doubt)
	default:
		j.add(check, records.Pass, "the same in %s", all)
		j.merge(c, finding{verdict: records.Identical}, "all "+all, t.agreedSteps)
	}
}

func isUnanimous(samples []sample) bool {
	return !slices.ContainsFunc(samples, func(s sample) bool {
		equal, _ := same(samples[0], s)
		return !equal
	})
}

// whyNotHeld says why two arms' samples may soundly part, or returns "".
func whyNotHeld(theirs, ours []sample) string {
	for _, own := range [][]sample{theirs, ours} {
		if len(own) < 2 {
			return "each was drawn only once"
		}
		if !isUnanimous(own) {
			return own[0].leg.Arm + " does not repeat itself"
		}
	}
	a, b := theirs[0], ours[0]
	step := firstParting(a, b)
	if !hasIDs(a, b) || step >= min(len(a.Top), len(b.Top)) || min(len(a.Top[step]), len(b.Top[step])) < 2 {
		return "there are no logits to say why"
	}
	if !topsAgree(a.Top[step], b.Top[step]) {
		return "the arms' logits differ"
	}
	return ""
}

// topsAgree allows for a constant, by which log-probabilities differ from logits.
func topsAgree(a, b []records.Logit) bool {
	for i := range min(len(a), len(b)) {
		if a[i].Token != b[i].Token || math.Abs(a[i].Value-a[0].Value-b[i].Value+b[0].Value) > sameLogits {
			return false
		}
	}
	return true
}
