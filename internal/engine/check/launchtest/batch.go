package launchtest

import (
	"slices"
	"testing"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/engine/gpu/fakedriver"
	"github.com/capbench/capbench/records"
)

// draining has five requests for some steps, then three for twice as many, and then one for three times as many.
func draining(steps int) protocol.Request {
	request := protocol.Request{MaxTokens: 1 + 6*steps, Repeat: 1, Concurrency: 5}
	for _, share := range []int{1, 3, 6, 1, 3} {
		request.Prompts = append(request.Prompts, protocol.Prompt{IDs: backendtest.Prompt(3), MaxTokens: 1 + share*steps})
	}
	return request
}

func (b Backend) serve(t *testing.T, loop capture.Loop, request protocol.Request) (*fakedriver.GPU, []protocol.Result) {
	card := fakedriver.New()
	results := backendtest.Serve(t, capture.Engine{Device: b.Open(t, card), Model: checkpoint(t, "qwen3_moe"), Loop: loop}, request)
	if card.Held != 0 {
		t.Errorf("%d allocations, streams, modules or graphs were not given back", card.Held)
	}
	return card, results
}

func (b Backend) eachBucketHasItsGraph(t *testing.T) {
	card, results := b.serve(t, capture.Captured, draining(2))
	want := []records.BatchBucket{{Rows: 1, Steps: 6, Replays: 6}, {Rows: 4, Steps: 4, Replays: 4, Padding: 4}, {Rows: 8, Steps: 2, Replays: 2, Padding: 6}}
	if !slices.Equal(results[0].Buckets, want) || len(card.Graphs) != len(want) {
		t.Fatalf("%+v were reported from %d graphs, want %+v", results[0].Buckets, len(card.Graphs), want)
	}
	for i, graph := range card.Graphs {
		bucket, launches := want[len(want)-1-i], graph.Launches
		gather, embed, pick := launches[0], launches[1], launches[len(launches)-1]
		if graph.Replays != bucket.Replays || gather.Args["rows"] != int32(bucket.Rows) || embed.Grid[1] != bucket.Rows || pick.Grid[0] != bucket.Rows {
			t.Errorf("the graph of %d rows was replayed %d times, and has %+v, %+v and %+v", bucket.Rows, graph.Replays, gather, embed, pick)
		}
		if embed.Overlap || embed.Args["tokens"] != gather.Args["tokens"] || pick.Args["slots"] != gather.Args["slots"] {
			t.Errorf("%+v and %+v do not follow from %+v", embed, pick, gather)
		}
		attentions := 0
		for _, launch := range launches {
			if launch.Args["position"] == gather.Args["positions"] && launch.Args["slots"] == gather.Args["slots"] && launch.Grid[2] == bucket.Rows {
				attentions++
			}
		}
		if attentions != 2 {
			t.Errorf("the graph of %d rows attends for each row's slot and position in %d layers of 2", bucket.Rows, attentions)
		}
	}
}

func (b Backend) aBatchIsHostFree(t *testing.T) {
	for loop, extra := range map[capture.Loop]int{capture.Default: 0, capture.Captured: 0, capture.OptOut: 6} {
		short, _ := b.serve(t, loop, draining(1))
		long, _ := b.serve(t, loop, draining(2))
		got := [...]int{long.Waits - short.Waits, long.Downloads - short.Downloads, long.Uploads - short.Uploads}
		if got != [...]int{extra, extra, extra} {
			t.Errorf("%s: 6 more steps took %v more waits, downloads and uploads, want %d of each", loop, got, extra)
		}
	}
}
