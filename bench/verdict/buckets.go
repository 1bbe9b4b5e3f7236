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
