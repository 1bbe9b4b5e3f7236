package verdict

import (
	"slices"
	"testing"

	"github.com/capbench/capbench/records"
)

func TestBucketsAreAddedUpBySize(t *testing.T) {
	got := bucketDetails([]*records.Generation{
		{Buckets: []records.BatchBucket{{Rows: 16, Steps: 1}, {Rows: 8, Steps: 3, Replays: 3, Padding: 9}}}, {},
		{Buckets: []records.BatchBucket{{Rows: 8, Steps: 2, Replays: 1, Padding: 1}, {}}},
	})
	want := []records.Detail{
		{Label: "bucket of 8", Value: "4 replays in 5 steps, 25% padding"}, {Label: "bucket of 16", Value: "0 replays in 1 step, 0% padding"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALaunchThatRequestsShareCountsOnce(t *testing.T) {
	request := records.Generation{Replays: new(15), Concurrency: 3}
	leg := &records.Leg{Generations: []records.Generation{request, request, request, request}}
	if got, _ := legReplays(leg); got != 20 {
		t.Errorf("60 replayed steps, three at a time, gave %d launches, want at least 20", got)
	}
	leg.Generations[0].Buckets = []records.BatchBucket{{Rows: 4, Steps: 15, Replays: 15}, {Rows: 1, Steps: 15, Replays: 15}}
	if got, _ := legReplays(leg); got != 30 {
		t.Errorf("the buckets gave %d launches, want 30", got)
	}
}
