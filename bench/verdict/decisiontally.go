package verdict

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/capbench/capbench/bench/internal/decisions"
	"github.com/capbench/capbench/records"
)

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

// tally sets each answer against the first of the right ones to the same request. With allowsTies, a near-tie is no fault.
func (r *decisionRules) tally(right, answers []answer, allowsTies bool) (t decisionTally) {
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
		t.addBucket(upTo, byBucket[upTo], r.campaign.Limits, allowsTies)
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

func (t *decisionTally) addBucket(upTo int, questions []*heldQuestion, limits records.Limits, allowsTies bool) {
	if questions == nil {
		t.buckets = append(t.buckets, records.Bucket{UpTo: upTo})
		return
	}
	var kl []float64
	disagreed, unexcused := 0, 0
	for _, q := range questions {
		kl = append(kl, q.kl)
		if q.disagreement != nil {
			disagreed++
			t.disagreements = append(t.disagreements, *q.disagreement)
			if !allowsTies || widestGap(*q.disagreement) > limits.NearTie {
				unexcused++
			}
		}
	}
	mean, _ := stats.Mean(kl) // fails only on no input
	bucket := records.Bucket{UpTo: upTo, Steps: len(kl), MeanKL: &mean, MaxKL: new(slices.Max(kl)), Agreement: new(1 - float64(disagreed)/float64(len(kl)))}
	t.buckets, t.largestKL = append(t.buckets, bucket), max(t.largestKL, *bucket.MaxKL)
	over := overKL(bucket, limits)
	if unexcused > limits.Disagreements {
		over = append(over, "the top choice differs in "+plural(unexcused, "question"))
	}
	if over != nil {
		t.over = append(t.over, fmt.Sprintf("requests up to %d tokens: %s", upTo, strings.Join(over, ", ")))
	}
}

// widestGap is how far the surer of the two arms put its top choice above its second, in nats.
func widestGap(d records.Disagreement) (gap float64) {
	for _, top := range d.TopTwo {
		if len(top) < 2 {
			return math.Inf(1)
		}
		gap = max(gap, math.Log(top[0].Probability/top[1].Probability))
	}
	return gap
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
