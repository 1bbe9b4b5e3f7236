package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/capbench/capbench/records"
)

// Buckets returns the longest prompt of each bucket in which logits are compared, in tokens.
func Buckets() []int { return []int{1024, 4096, 10240, 16384} }

// bucketTally gathers the steps of one bucket at which two arms had the same input.
type bucketTally struct {
	kl                   []float64
	disagreed, unexcused int
	fromTop              bool // some of kl is from the best tokens alone
}

func (j *judge) compareLogits(c *records.Comparison, baseline, arm records.Arm) {
	if j.campaign.Mode != records.Compare && j.campaign.Battery == nil {
		return
	}
	match, limits := looser(baseline, arm), Buckets()
	tallies := map[int]*bucketTally{}
	var missed []sample // prompts whose logits were to be compared, and were not
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		theirs := j.samples(baseline.Name, workload)
		for prompt, ours := range j.samples(arm.Name, workload) {
			// Under load only the built-in engine's batches are the same in every arm.
			noisy := j.judgedApart(workload, prompt) && (arm.Loop == "" || baseline.Loop == "")
			if len(ours) == 0 || len(theirs[prompt]) == 0 || noisy {
				continue
			}
			length := workload.Prompts[prompt].Size()
			at, _ := slices.BinarySearch(limits, length)
			if at == len(limits) {
				limits = append(limits, length)
			}
			if tallies[at] == nil {
				tallies[at] = &bucketTally{}
			}
			before := len(tallies[at].kl)
			j.tally(tallies[at], theirs[prompt][0], ours[0], match)
			if workload.Logits && len(tallies[at].kl) == before {
				missed = append(missed, ours[0])
			}
		}
	}

	var over []string
	measured := 0
	for at, limit := range limits {
		bucket := records.Bucket{UpTo: limit}
		if t := tallies[at]; t != nil && len(t.kl) > 0 {
			mean, _ := stats.Mean(t.kl) // fails only on no input
			bucket.Steps, bucket.MeanKL, bucket.MaxKL = len(t.kl), &mean, new(slices.Max(t.kl))
			bucket.Agreement = new(1 - float64(t.disagreed)/float64(len(t.kl)))
			over, measured = append(over, j.overLimits(bucket, t, match)...), measured+len(t.kl)
		}
		c.Buckets = append(c.Buckets, bucket)
	}
	for _, leg := range j.legs {
		if leg.Arm == arm.Name && leg.Tensors != nil && leg.Tensors.Baseline == baseline.Name {
			c.Tensors = leg.Tensors
		}
	}

	check := records.Check{Gate: records.GateLogits, Arm: arm.Name, Baseline: baseline.Name}
	switch {
	case measured == 0:
		j.add(check, records.Unchecked, "the arms gave no logits that could be compared")
	case len(over) == 0 && missed != nil && !j.firstRules():
		j.add(check, records.Unchecked, "within the limits over %s, but there were no logits to compare for %s, from %s on",
			plural(measured, "step"), plural(len(missed), "prompt"), missed[0].place())
	case len(over) == 0:
		j.add(check, records.Pass, "within the limits over %s", plural(measured, "step"))
	case match == records.MatchAny:
		j.add(check, records.Unchecked, "%s (allowed by match: any)", strings.Join(over, "; "))
	case baseline.Head != arm.Head && baseline.Head != "" && arm.Head != "":
		j.add(check, records.Fail, "%s (a BF16 head alone gives a KL of about 1e-4: allow for it with --mean-kl 1e-3)", strings.Join(over, "; "))
	default:
		j.add(check, records.Fail, "%s", strings.Join(over, "; "))
	}
}

// tally adds one prompt, from the legs that were fed the same tokens if the arms parted.
func (j *judge) tally(t *bucketTally, baseline, arm sample, match records.Match) {
	fed := [2]sample{j.followUp(baseline, baseline.Tokens), j.followUp(arm, baseline.Tokens)}
	kl := driftFrom(fed[1], baseline.leg.Arm)
	if kl == nil {
		fed, kl = [2]sample{baseline, arm}, driftFrom(arm, baseline.leg.Arm)
	}
	if kl == nil && baseline.workload.Logits && !j.firstRules() {
		fed = [2]sample{j.followUp(baseline, baseline.Tokens), j.followUp(arm, baseline.Tokens)}
		kl = topDrift(fed[0], fed[1])
		t.fromTop = t.fromTop || kl != nil
	}
	t.kl = append(t.kl, kl...)
	for step := range min(len(kl), len(fed[0].Tokens), len(fed[1].Tokens)) {
		if fed[0].Tokens[step] == fed[1].Tokens[step] {
			continue
		}
		d := j.difference(fed[0], fed[1], step)
		j.weigh(d, fed)
		t.disagreed++
		if match == records.MatchIdentical || !isTie(d.Verdict) {
			t.unexcused++
		}
	}
}

func driftFrom(s sample, baseline string) []float64 {
	for _, drift := range s.leg.Drifts {
		if drift.Baseline == baseline && drift.Prompt == s.Prompt {
			return drift.KL
		}
	}
	return nil
}

func (j *judge) overLimits(b records.Bucket, t *bucketTally, match records.Match) []string {
	limits, disagreements := j.campaign.Limits, t.unexcused
	if t.fromTop && match != records.MatchIdentical {
		limits.MeanKL, limits.MaxKL = max(limits.MeanKL, limits.LooseMeanKL), max(limits.MaxKL, limits.LooseMaxKL)
	}
	over := overKL(b, limits)
	if disagreements > limits.Disagreements {
		over = append(over, fmt.Sprintf("the top choice differs at %s", plural(disagreements, "step")))
	}
	if over == nil {
		return nil
	}
	return []string{fmt.Sprintf("prompts up to %d tokens: %s", b.UpTo, strings.Join(over, ", "))}
}

func overKL(b records.Bucket, limits records.Limits) (over []string) {
	if *b.MeanKL > limits.MeanKL {
		over = append(over, fmt.Sprintf("mean KL %.2g is over mean_kl %g", *b.MeanKL, limits.MeanKL))
	}
	if *b.MaxKL > limits.MaxKL {
		over = append(over, fmt.Sprintf("max KL %.2g is over max_kl %g", *b.MaxKL, limits.MaxKL))
	}
	return over
}
