package reports

import (
	"fmt"
	"slices"
)

// mostPoints is how many campaigns a chart or a list has, so that a page opens quickly however long the record grows.
const mostPoints = 200

// A part is the items of a long list from one index up to another. Parts are counted from the oldest item, so that
// each keeps its address as the list grows.
type part struct{ from, to int }

// partsOf returns nil for a list that needs no parts.
func partsOf(count, most int) (parts []part) {
	for from := 0; from < count && count > most; from += mostPoints {
		parts = append(parts, part{from, min(from+mostPoints, count)})
	}
	return parts
}

func (p part) String() string { return fmt.Sprintf("%d to %d", p.from+1, p.to) }

func (p part) suffix() string { return fmt.Sprintf("-from-%d", p.from+1) }

// newestFirst returns a part of a list that is oldest first.
func newestFirst[T any](all []T, p part) []T {
	items := slices.Clone(all[p.from:p.to])
	slices.Reverse(items)
	return items
}
