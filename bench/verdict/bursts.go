package verdict

import (
	"slices"

	"github.com/capbench/capbench/records"
)

// A server that makes several tokens in a pass may send each as an event of its own. They then arrive in bursts, and a
// burst counts as one arrival. A busy machine makes bursts too, but few and long ones among single tokens.

// bursts are how the tokens of a stream, after its first, came together.
type bursts struct {
	count   int
	several int  // those of more than one token
	longest int  // in tokens
	paced   bool // the stream is slow enough to tell a burst from a quick pass
}

// burstsOf returns false unless each token came as an event of its own.
func burstsOf(s *records.Stream) (b bursts, known bool) {
	if s == nil || len(s.Gaps) == 0 || s.Events-1 != len(s.Gaps) {
		return b, false
	}
	pace := (s.Last - s.First) / float64(len(s.Gaps))
	b.paced = pace >= burstSeconds
	size := 1
	for _, gap := range s.Gaps {
		size++
		if float64(gap) > 1e6*min(pace/2, 2*burstSeconds) {
			b.count++
			size = 1
		}
		if size == 2 {
			b.several++
		}
		b.longest = max(b.longest, size)
	}
	return b, true
}

// arePasses reports whether this one stream shows that its bursts are passes.
func (b bursts) arePasses() bool {
	return b.paced && b.longest <= mostTokensAPass && 5*b.several >= 2*b.count
}

// mayBePasses also allows for an engine that seldom guesses right.
func (b bursts) mayBePasses() bool {
	return b.arePasses() || b.paced && b.longest <= mostTokensAPass/2 && 10*b.several >= b.count
}

// joinBursts counts each burst as one event wherever bursts are passes. It changes only the judge's own copy.
func (j *judge) joinBursts() {
	j.legs = slices.Clone(j.legs)
	for _, arm := range j.campaign.Arms {
		if arm.Server == nil {
			continue
		}
		always := j.streamsInBursts(arm)
		for i := range j.legs {
			if leg := &j.legs[i]; leg.Arm == arm.Name {
				leg.Generations = withBurstsJoined(leg.Generations, always)
			}
		}
	}
}

func withBurstsJoined(generations []records.Generation, always bool) []records.Generation {
	generations = slices.Clone(generations)
	for i := range generations {
		g := &generations[i]
		b, known := burstsOf(g.Stream)
		if known && (always || g.Concurrency <= 1 && b.arePasses()) {
			joined := *g.Stream
			joined.Events = 1 + max(b.count, (len(joined.Gaps)+mostTokensAPass-1)/mostTokensAPass)
			g.Stream = &joined
		}
	}
	return generations
}

// streamsInBursts reports whether most of an arm's answers came in what may be passes. Then the others did too, be they
// too short to show it or held up on their way. Under load any server's tokens may be held up, so answers that came
// alone decide, if there are any.
func (j *judge) streamsInBursts(arm records.Arm) bool {
	const fewestGaps = 7
	var alone, loaded []bursts
	for i := range j.legs {
		if j.legs[i].Arm != arm.Name {
			continue
		}
		for _, g := range j.legs[i].Generations {
			switch b, known := burstsOf(g.Stream); {
			case !known || len(g.Stream.Gaps) < fewestGaps:
			case g.Replays != nil && *g.Replays >= len(g.Stream.Gaps): // each token had a pass
				alone = append(alone, bursts{})
			case g.Concurrency > 1:
				loaded = append(loaded, b)
			default:
				alone = append(alone, b)
			}
		}
	}
	if alone == nil {
		return holdsForMost(loaded, bursts.arePasses)
	}
	return holdsForMost(alone, bursts.mayBePasses)
}

func holdsForMost[T any](items []T, holds func(T) bool) bool {
	count := 0
	for _, item := range items {
		if holds(item) {
			count++
		}
	}
	return 2*count > len(items)
}
