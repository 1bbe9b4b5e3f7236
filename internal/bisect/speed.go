package bisect

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// These bound the look at the bad commit. It is judged after each campaign, so each look must be strict.
const (
	fewestTriples  = 6
	mostTriples    = 96
	lookConfidence = 0.995
)

// confirmLoss adds triples until the bad commit is seen to be slower, which sets why, or to be no slower.
func (b *bisection) confirmLoss(ctx context.Context, bad string) error {
	b.why = Speed
	for {
		triples, least := len(b.trials[bad].LogRatios), 1-b.trials[bad].Equivalence
		if ratio, low, high := b.interval(bad, lookConfidence); triples >= fewestTriples {
			if high < 1 && ratio < least {
				return nil
			}
			if low >= least {
				b.why = ""
				return nil
			}
		}
		if triples >= mostTriples {
			return fmt.Errorf("it is still unclear whether BAD is slower (%s): quiet the machine, or raise repeat or max_tokens", b.describeSpeed(bad))
		}
		if err := b.measureBad(ctx, bad); err != nil {
			return err
		}
	}
}

// variance is that of one triple's log ratio about its own commit's mean, pooled over all commits.
func (b *bisection) variance() float64 {
	const least = 1e-8 // an engine that reports one speed for ever has none
	squares, freedom := 0.0, 0.0
	for _, trial := range b.trials {
		if n := float64(len(trial.LogRatios)); n > 1 {
			squares += stat.Variance(trial.LogRatios, nil) * (n - 1)
			freedom += n - 1
		}
	}
	return max(squares/max(freedom, 1), least)
}

// interval returns a commit's speed over the good one's.
func (b *bisection) interval(commit string, confidence float64) (ratio, low, high float64) {
	logs := b.trials[commit].LogRatios
	if len(logs) < 2 {
		return math.Exp(stat.Mean(logs, nil)), 0, math.Inf(1)
	}
	mean, deviation := stat.MeanStdDev(logs, nil)
	n := float64(len(logs))
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile((1+confidence)/2) * deviation / math.Sqrt(n)
	return math.Exp(mean), math.Exp(mean - margin), math.Exp(mean + margin)
}

func (b *bisection) describeSpeed(commit string) string {
	ratio, low, high := b.interval(commit, 0.95)
	return fmt.Sprintf("%.3f× the speed of GOOD, with a 95%% interval of %.3f to %.3f in %d triples", ratio, low, high, len(b.trials[commit].LogRatios))
}
