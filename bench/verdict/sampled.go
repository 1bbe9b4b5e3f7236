package verdict

import (
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// sameLogits is how far apart two logits may be for equal draws to have to give equal tokens.
const sameLogits = 1e-6

// compareSampled judges answers that were drawn with a seed. An engine need not repeat its draws, and the least change
// in a logit can turn one, so two arms are held to each other only where each repeats itself and their logits agree.
func (j *judge) compareSampled(c *records.Comparison, baseline, arm records.Arm) {
	found, agreed, agreedSteps, all, doubt := finding{verdict: records.Identical}, 0, 0, 0, ""
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		theirs := j.samples(baseline.Name, workload)
		for prompt, ours := range j.samples(arm.Name, workload) {
			if workload.Prompts[prompt].Temperature == 0 || len(ours) == 0 || len(theirs[prompt]) == 0 {
				continue
			}
			all++
			if isUnanimous(slices.Concat(theirs[prompt], ours)) {
				agreed, agreedSteps = agreed+1, agreedSteps+steps(ours[0].Generation, workload)+1
			} else if why := whyNotHeld(theirs[prompt], ours); why != "" {
				doubt = why
			} else {
				d := j.difference(theirs[prompt][0], ours[0], firstParting(theirs[prompt][0], ours[0]))
				j.weigh(d, [2]sample{theirs[prompt][0], ours[0]})
				d.Verdict = records.Divergent
				found = worse(found, finding{verdict: d.Verdict, first: d})
			}
		}
	}
	check := records.Check{Gate: records.GateTokens, Arm: arm.Name, Baseline: baseline.Name}
	parted := fmt.Sprintf("%d of %s", all-agreed, plural(all, "seeded sample"))
	switch {
	case all == 0:
	case found.first != nil && looser(baseline, arm) == records.MatchAny:
		j.add(check, records.Unchecked, "%s: %s part (allowed by match: any)", found.verdict, parted)
	case found.first != nil:
		j.add(check, records.Fail, "%s: %s part, though each arm repeats itself and their logits agree", found.verdict, parted)
		j.merge(c, found, parted, agreedSteps)
	case agreed < all:
		j.add(check, records.Unchecked, "%s part, which proves nothing, since %s", parted, doubt)
	default:
		j.add(check, records.Pass, "the same in %s", plural(all, "seeded sample"))
		j.merge(c, found, "all "+plural(all, "seeded sample"), agreedSteps)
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
