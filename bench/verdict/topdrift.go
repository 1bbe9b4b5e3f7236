package verdict

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/capbench/capbench/records"
)

// topDrift returns the KL divergence at each step at which two generations had the same input, from their best tokens
// alone. That is all that a server gives of its logits.
func topDrift(baseline, arm sample) (kl []float64) {
	input := func(s sample) []int32 {
		if s.Forced && s.Prompt < len(s.leg.Forced) {
			return s.leg.Forced[s.Prompt]
		}
		return s.Tokens
	}
	for step := range min(commonPrefix(input(baseline), input(arm))+1, len(baseline.Top), len(arm.Top)) {
		kl = append(kl, topKL(baseline.Top[step], arm.Top[step]))
	}
	if !slices.ContainsFunc(kl, func(kl float64) bool { return !math.IsNaN(kl) }) {
		return nil
	}
	for step := range kl {
		if math.IsNaN(kl[step]) { // llama-server shows nothing for a token that ends inside a character
			kl[step] = 0
		}
	}
	return kl
}

// topKL returns the divergence of other from reference among the reference's best tokens, or NaN if there are too few.
// A token that other does not list counts as its last, which is the most that it can be.
func topKL(reference, other []records.Logit) float64 {
	count := min(len(reference), len(other))
	if count < 2 {
		return math.NaN()
	}
	p, q := make([]float64, count), make([]float64, count)
	for i, logit := range reference[:count] {
		at := slices.IndexFunc(other, func(l records.Logit) bool { return l.Token == logit.Token })
		if at < 0 {
			at = len(other) - 1
		}
		p[i], q[i] = logit.Value, other[at].Value
	}
	toLogProbabilities(p)
	toLogProbabilities(q)
	var kl float64
	for i := range p {
		kl += math.Exp(p[i]) * (p[i] - q[i])
	}
	return min(max(kl, 0), math.MaxFloat32)
}

func toLogProbabilities(logits []float64) {
	total := floats.LogSumExp(logits)
	floats.AddConst(-total, logits)
}
