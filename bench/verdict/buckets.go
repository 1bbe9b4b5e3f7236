package verdict

import (
	"fmt"
	"maps"
	"slices"

	"github.com/capbench/capbench/records"
)

// bucketDetails adds up how the engine says that it batched the generations, for each size of batch.
func bucketDetails(generations []*records.Generation) (details []records.Detail) {
	totals := map[int]records.BatchBucket{}
	for _, g := range generations {
		for _, b := range g.Buckets {
			if b.Rows < 1 || b.Steps < 1 {
				continue
			}
			total := totals[b.Rows]
			total.Steps += b.Steps
			total.Replays += b.Replays
			total.Padding += b.Padding
			totals[b.Rows] = total
		}
	}
	for _, rows := range slices.Sorted(maps.Keys(totals)) {
		b := totals[rows]
		padding := 100 * float64(b.Padding) / float64(rows) / float64(b.Steps)
		details = append(details, records.Detail{
			Label: fmt.Sprintf("bucket of %d", rows),
			Value: fmt.Sprintf("%s in %s, %.0f%% padding", plural(b.Replays, "replay"), plural(b.Steps, "step"), padding),
		})
	}
	return details
}

// unshared turns the sum of the generations' replays into graph launches, of which requests in flight share each. The
// engine's buckets give the number. Without them it is the fewest that can serve so many.
func unshared(generations []records.Generation, sum int) int {
	launches, hasBuckets, inFlight := 0, false, 1
	for _, g := range generations {
		if g.Calls == nil { // decisions in flight need not share a pass
			inFlight = max(inFlight, min(g.Concurrency, len(generations)))
		}
		for _, b := range g.Buckets {
			launches, hasBuckets = launches+b.Replays, true
		}
	}
	if hasBuckets {
		return launches
	}
	return (sum + inFlight - 1) / inFlight
}
