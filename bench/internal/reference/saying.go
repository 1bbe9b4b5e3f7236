package reference

import (
	"cmp"
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// A step keeps its best few tokens, which carry the drift, and any other that a later run could pick at a near-tie.
const (
	alwaysKept = 5
	keptWithin = 1.0 // nats of the best
	// precision moves a KL divergence by about 1e-7, far under any limit.
	precision = 1e3
)

// SayingOf returns as much of a generation as is worth its size in a file to commit. asked is its max_tokens.
func SayingOf(g *records.Generation, asked int) records.Saying {
	s := records.Saying{Count: cmp.Or(len(g.Tokens), g.TokenCount, asked), Tokens: g.Tokens}
	if g.Text != nil {
		s.Text = *g.Text
	}
	for _, top := range g.Top[:min(len(g.Top), len(g.Tokens))] {
		s.Top = append(s.Top, thinned(top))
	}
	return s
}

func thinned(top []records.Logit) []records.Logit {
	top = slices.SortedStableFunc(slices.Values(top), func(a, b records.Logit) int { return cmp.Compare(b.Value, a.Value) })
	kept := []records.Logit{}
	for i, logit := range top {
		if behind := top[0].Value - logit.Value; i < alwaysKept || behind <= keptWithin {
			kept = append(kept, records.Logit{Token: logit.Token, Value: 0 - math.Round(behind*precision)/precision})
		}
	}
	return kept
}
