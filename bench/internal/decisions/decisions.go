// Package decisions makes up System One requests of given lengths, and measures how far two answers to one are apart.
package decisions

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// An Answer is what one engine decided, with the step that it rounds its probabilities to, or 0.
type Answer struct {
	records.Decisions
	Rounding float64
}

// A Gap is how far two answers to one question are apart.
type Gap struct {
	Question  string
	KL        float64
	Disagrees bool // on the top choice
}

// Compare returns a gap for each question, in the order of their ids. The baseline is taken to be right.
func Compare(baseline, other Answer) (gaps []Gap) {
	for _, id := range slices.Sorted(maps.Keys(baseline.Decisions)) {
		p, q := baseline.Decisions[id], other.Decisions[id]
		gap := Gap{Question: id, Disagrees: true}
		bestP, bestQ := highest(p), highest(q)
		for _, key := range slices.Sorted(maps.Keys(p)) {
			gap.KL += term(p[key], q[key], baseline.Rounding/2, other.Rounding/2)
			// Rounding may make a tie, but never changes which of two options is ahead.
			if p[key] == bestP && q[key] == bestQ {
				gap.Disagrees = false
			}
		}
		gaps = append(gaps, gap)
	}
	return gaps
}

func highest(probabilities map[string]float64) (most float64) {
	for _, p := range probabilities {
		most = max(most, p)
	}
	return most
}

// term is one option's part of the KL divergence, with both probabilities as close as their rounding lets them be.
// Adding q − p changes no sum over a whole distribution, and keeps each part from being negative where the two
// no longer add up to 1.
func term(p, q, slackP, slackQ float64) float64 {
	const floor = 1e-12 // for a probability that has underflowed
	p += min(max(q-p, -slackP), slackP)
	q += min(max(p-q, -slackQ), slackQ)
	p, q = max(p, floor), max(q, floor)
	return max(p*math.Log(p/q)+q-p, 0)
}

// Coarse is the step from which rounding can hide a divergence that is over the usual limits.
const Coarse = 0.01

// Rounding returns the step, from [Coarse] down to a millionth, that all of an engine's probabilities are multiples of.
// It is 0 if there is none.
func Rounding(all []records.Decisions) float64 {
	for _, scale := range []float64{1 / Coarse, 1e3, 1e4, 1e5, 1e6} {
		if !slices.ContainsFunc(all, func(d records.Decisions) bool { return !isRounded(d, scale) }) {
			return 1 / scale
		}
	}
	return 0
}

func isRounded(d records.Decisions, scale float64) bool {
	for _, options := range d {
		_, hasTrue := options["true"]
		for key, p := range options {
			derived := key == "false" && hasTrue && len(options) == 2 // capbench took it from 1
			// The server may have kept it as float32.
			if !derived && float32(p) != float32(math.Round(p*scale)/scale) {
				return false
			}
		}
	}
	return true
}

// TopTwo returns a question's two likeliest options, the likelier first.
func TopTwo(probabilities map[string]float64) (options []records.Option) {
	for key, p := range probabilities {
		options = append(options, records.Option{Key: key, Probability: p})
	}
	slices.SortFunc(options, func(a, b records.Option) int {
		return cmp.Or(cmp.Compare(b.Probability, a.Probability), cmp.Compare(a.Key, b.Key))
	})
	return options[:min(len(options), 2)]
}

// Equal reports whether two answers are the same in every digit.
func Equal(a, b records.Decisions) bool { return maps.EqualFunc(a, b, maps.Equal) }
