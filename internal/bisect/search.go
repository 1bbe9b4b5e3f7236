package bisect

import (
	"context"
	"math"
	"slices"
)

// certainty is the share of the likelihood that one answer must hold.
const certainty = 0.999

// search returns the commits of the path among which the change lies, oldest first. There are several if some had to
// be skipped, or if the noise outlasted the search. The last of the path is known to have the change.
func (b *bisection) search(ctx context.Context, path []string) ([]string, error) {
	for left := mostCampaigns(len(path)); ; {
		shares := b.shares(path)
		suspects := b.suspects(path, shares)
		settled := !slices.ContainsFunc(suspects[:len(suspects)-1], func(commit string) bool { return !b.skipped(commit) })
		if settled || left == 0 {
			return suspects, nil
		}
		next := path[b.next(path, shares)]
		if _, err := b.measure(ctx, next); err != nil {
			return nil, err
		}
		if !b.skipped(next) {
			left--
		}
	}
}

// mostCampaigns gives a search ten campaigns for each one that it would need without noise.
func mostCampaigns(commits int) int { return 10 * int(math.Log2(float64(commits))+1) }

// shares says how likely each commit of the path is to be the first with the change. They add up to 1.
func (b *bisection) shares(path []string) []float64 {
	score := b.presenceScores
	if b.why == Speed {
		score = b.speedScores
	}
	scores := score(path)
	best, total := slices.Max(scores), 0.0
	for i, score := range scores {
		scores[i] = math.Exp(score - best)
		total += scores[i]
	}
	for i := range scores {
		scores[i] /= total
	}
	return scores
}

// presenceScores gives the log-likelihoods for a change that a campaign either shows or does not.
func (b *bisection) presenceScores(path []string) []float64 {
	shows := func(commit string) bool { return b.trials[commit].shows(b.why) }
	first := slices.IndexFunc(path, shows)
	scores := slices.Repeat([]float64{math.Inf(-1)}, len(path))
	scores[first] = 0
	for i := first - 1; i >= 0 && !b.trials[path[i]].Finished; i-- {
		scores[i] = 0
	}
	return scores
}

// speedScores gives the log-likelihood, for each commit, that those before it are as fast as the good one and that
// all from it on are slower by one amount, which is fitted. Every triple so far counts, so one unlucky campaign
// cannot send the search the wrong way for good.
func (b *bisection) speedScores(path []string) []float64 {
	variance := b.variance()
	scores := make([]float64, len(path))
	sum, count := 0.0, 0.0
	for i, commit := range slices.Backward(path) {
		for _, logRatio := range b.trials[commit].LogRatios {
			sum += logRatio
			count++
		}
		if sum < 0 {
			scores[i] = sum * sum / (2 * variance * count)
		}
	}
	return scores
}

// suspects returns the shortest stretch of the path that is certain to hold the change. Whatever was skipped at
// either end belongs to it, since nothing tells those commits from the next that ran.
func (b *bisection) suspects(path []string, shares []float64) []string {
	first, last := 0, len(path)-1
	for spare := 1 - certainty; first < last && min(shares[first], shares[last]) <= spare; {
		if shares[first] <= shares[last] {
			spare -= shares[first]
			first++
		} else {
			spare -= shares[last]
			last--
		}
	}
	for first > 0 && b.skipped(path[first-1]) {
		first--
	}
	for b.skipped(path[last]) {
		last++
	}
	return path[first : last+1]
}

// next returns the commit that splits the likelihood most evenly. It shuns the neighbours of a commit that was
// skipped, which are often broken in the same way.
func (b *bisection) next(path []string, shares []float64) (next int) {
	var broken []int
	for i, commit := range path {
		if b.skipped(commit) {
			broken = append(broken, i)
		}
	}
	best, upToHere := -1.0, 0.0
	for i, commit := range path[:len(path)-1] {
		upToHere += shares[i]
		distance := len(path)
		for _, at := range broken {
			distance = min(distance, max(at-i, i-at))
		}
		if worth := min(upToHere, 1-upToHere) * float64(distance) / float64(distance+1); worth > best && !b.skipped(commit) {
			best, next = worth, i
		}
	}
	// Showing that a commit is as fast as the good one tells little while the size of the loss is in doubt.
	later := 0
	for _, commit := range path[next+1:] {
		later += len(b.trials[commit].LogRatios)
	}
	if b.why == Speed && len(b.trials[path[next]].LogRatios) > later {
		return len(path) - 1
	}
	return next
}
