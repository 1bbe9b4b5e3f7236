// Package steps finds where a noisy series moves from one level to another.
//
// The method is circular binary segmentation (Olshen and others, 2004). Of all stretches of the series, it takes the
// one whose mean stands furthest from the rest. If noise alone would seldom put any stretch that far, it cuts the
// series at that stretch's sharper end and searches both parts again. Noise is read from the differences between
// neighbours, which other steps hardly enlarge.
package steps

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Step is a change of level. Its numbers are indices of the series.
type Step struct {
	// The new level most likely starts with At. It is sure to start after Before, and no later than After.
	Before, At, After int
	// Old and New are the levels.
	Old, New float64
	// Lone says that only the series' last value has the new level, so it may yet prove to be an outlier.
	Lone bool
}

// Fewest is the shortest series that can tell a step from its own noise.
const Fewest = 4

// Find returns the steps of at least the size least, in order. If the values are independent and normal about one
// level, it finds any with a chance under alarms. A single value that stands out from both its neighbours is no step.
func Find(values []float64, alarms, least float64) []Step {
	all := make(series, len(values))
	for i, value := range values {
		all[i] = point{i, value}
	}
	levels := all.split(alarms, len(values)-1)
	// A slow drift is cut into many small steps. Joining them leaves one each time that they add up to enough.
	for i := 1; i < len(levels); {
		if math.Abs(levels[i].mean()-levels[i-1].mean()) < least {
			levels = slices.Replace(levels, i-1, i+1, slices.Concat(levels[i-1], levels[i]))
		} else {
			i++
		}
	}
	var found []Step
	for i := 1; i < len(levels); i++ {
		found = append(found, stepBetween(levels[i-1], levels[i]))
	}
	return found
}

type point struct {
	index int
	value float64
}

type series []point

// split returns the series' stretches of one level each, without its outliers. last is the index of the newest value.
func (s series) split(alarms float64, last int) []series {
	if len(s) < Fewest {
		return []series{s}
	}
	sums := s.sums()
	from, to, found := s.oddStretch(sums, alarms)
	if !found {
		return []series{s}
	}
	if from == 0 && to == len(s)-1 { // it is the rest that is odd
		from, to = to, len(s)
	}
	if to == from+1 && s[from].index != last {
		return slices.Concat(s[:from], s[to:]).split(alarms, last)
	}
	cut := from
	if sums.gain(from, to, len(s)) > sums.gain(0, from, to) {
		cut = to
	}
	return slices.Concat(s[:cut].split(alarms, last), s[cut:].split(alarms, last))
}

// oddStretch returns the stretch that stands out most, if it is too far out for noise. Half of the alarms go to the
// few stretches that start the series, since most steps are single ones, and half to the many inside it.
func (s series) oddStretch(sums sums, alarms float64) (from, to int, found bool) {
	n, furthest := len(s), 1.0
	for _, kind := range []struct{ firstStart, lastStart, count int }{{0, 0, n - 1}, {1, n - 2, (n - 1) * (n - 2) / 2}} {
		start, end, gain := sums.bestStretch(kind.firstStart, kind.lastStart)
		variance, freedom := s.noise(start, end)
		limit := distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(alarms / 4 / float64(kind.count))
		if distance := gain / variance / (limit * limit); distance > furthest {
			from, to, found, furthest = start, end, true, distance
		}
	}
	return from, to, found
}

// noise returns the variance of one value and its degrees of freedom, leaving out the differences across cuts.
func (s series) noise(cuts ...int) (variance, freedom float64) {
	const least = 1e-10 // made-up figures may have none
	squares, count := 0.0, 0.0
	for i := 1; i < len(s); i++ {
		if !slices.Contains(cuts, i) {
			difference := s[i].value - s[i-1].value
			squares += difference * difference
			count++
		}
	}
	// Neighbouring differences share a value, so three of them are worth about two independent ones.
	return max(squares/(2*max(count, 1)), least), max(2*count*count/(3*count-1), 1)
}

func (s series) mean() float64 { return s.sums().mean(0, len(s)) }

// sums has, at i, the sum of a series' first i values.
type sums []float64

func (s series) sums() sums {
	all := make(sums, len(s)+1)
	for i, p := range s {
		all[i+1] = all[i] + p.value
	}
	return all
}

func (s sums) mean(from, to int) float64 { return (s[to] - s[from]) / float64(to-from) }

// gain is how far the sum of squared errors falls if the values from from to to get two levels, which meet at cut.
func (s sums) gain(from, cut, to int) float64 {
	if cut == from || cut == to {
		return 0
	}
	difference := s.mean(from, cut) - s.mean(cut, to)
	return difference * difference * float64(cut-from) * float64(to-cut) / float64(to-from)
}

// bestStretch returns the stretch that gains most by a level of its own, among those that end before the series does.
// It tries only some lengths of the long ones and then adjusts the best, so that time does not grow as a square.
func (s sums) bestStretch(firstStart, lastStart int) (from, to int, gain float64) {
	n := len(s) - 1
	mean := s.mean(0, n)
	try := func(start, end int) {
		length := float64(end - start)
		excess := s[end] - s[start] - length*mean
		if here := excess * excess * float64(n) / (length * (float64(n) - length)); here > gain {
			from, to, gain = start, end, here
		}
	}
	for start := firstStart; start <= lastStart; start++ {
		for end := start + 1; end < n; end += 1 + (end-start)/8 {
			try(start, end)
		}
	}
	for end := from + 1; end < n && gain > 0; end++ {
		try(from, end)
	}
	for start := firstStart; start < to && start <= lastStart; start++ {
		try(start, to)
	}
	return from, to, gain
}

// stepBetween widens a step to every place that is at least a fiftieth as likely as the best.
func stepBetween(old, next series) Step {
	both := slices.Concat(old, next)
	sums := both.sums()
	variance, _ := both.noise(len(old))
	enough := sums.gain(0, len(old), len(both)) - 2*math.Log(50)*variance
	first, last := len(old), len(old)
	for cut := 1; cut < len(both); cut++ {
		if sums.gain(0, cut, len(both)) >= enough {
			first, last = min(first, cut), max(last, cut)
		}
	}
	return Step{
		Before: both[first-1].index, At: next[0].index, After: both[last].index,
		Old: old.mean(), New: next.mean(), Lone: len(next) == 1,
	}
}
