package launchtest

import (
	"reflect"
	"slices"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/internal/engine/check/decidetest"
	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/fakedriver"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/internal/testkit"
)

// threePieces returns a request whose prompt is two whole pieces and part of a third.
func threePieces(t *testing.T) systemone.Request {
	cases, requests := decidetest.Cases(t, 3*1024)
	return requests[slices.IndexFunc(cases, func(c decidetest.Case) bool { return c.Tokens > 2*1024 })]
}

func (b Backend) decide(t *testing.T, loop capture.Loop, requests ...systemone.Request) (*fakedriver.GPU, []decide.Result) {
	card := fakedriver.New()
	results := decidetest.Decide(t, decide.Engine{Device: b.Open(t, card), Model: checkpoint(t, "clef"), Loop: loop}, requests...)
	if card.Held != 0 {
		t.Errorf("%d allocations, streams, modules or graphs were not given back", card.Held)
	}
	return card, results
}

// withoutAddresses keeps what two cards' launches can have in common.
func withoutAddresses(launches []fakedriver.Launch) (kept []fakedriver.Launch) {
	for _, launch := range launches {
		args := map[string]any{}
		for name, value := range launch.Args {
			if pointer, is := value.(fakedriver.Pointer); is {
				value = pointer != 0
			}
			args[name] = value
		}
		launch.Args = args
		kept = append(kept, launch)
	}
	return kept
}

func (b Backend) decisionGraphsHoldTheLaunches(t *testing.T) {
	request := threePieces(t)
	eager, _ := b.decide(t, capture.Default, request)
	card, results := b.decide(t, capture.Captured, request, request)
	if len(card.Launches) > 0 || len(card.Graphs) != 3 || len(eager.Graphs) > 0 {
		t.Fatalf("captured made %d launches and %d graphs, and default %d graphs; want 0, 3 and 0", len(card.Launches), len(card.Graphs), len(eager.Graphs))
	}
	whole, last, conclusion := card.Graphs[0], card.Graphs[1], card.Graphs[2]
	got := [...]int{whole.Replays, last.Replays, conclusion.Replays, results[0].Replays, results[1].Replays, results[0].Captures, results[1].Captures}
	if want := [...]int{4, 2, 2, 4, 4, 3, 0}; got != want {
		t.Errorf("each graph's replays, each result's, and each result's captures are %v, want %v", got, want)
	}
	if rows := whole.Launches[0].Grid[1]; rows != 1024 {
		t.Errorf("a whole piece embeds %d rows", rows)
	}
	replayed := slices.Concat(whole.Launches, whole.Launches, last.Launches, conclusion.Launches)
	if !reflect.DeepEqual(withoutAddresses(replayed), withoutAddresses(eager.Launches)) {
		t.Errorf("the graphs' %d launches differ from default's %d", len(replayed), len(eager.Launches))
	}
}

func ofTheHead(launch fakedriver.Launch) bool {
	return slices.ContainsFunc(gpu.Joint.Kernels(gpu.Portable), func(k gpu.Kernel) bool { return k.Name == launch.Kernel })
}

func (b Backend) headIs(t *testing.T) {
	card := fakedriver.New()
	engine := decide.Engine{Device: b.Open(t, card), Model: checkpoint(t, "clef"), Loop: capture.Default}
	testkit.Must(t, engine.Serve(t.Context(), []systemone.Request{threePieces(t)}, func(int, decide.Result) error {
		seen := map[string]bool{}
		firsts := slices.DeleteFunc(card.Launches, func(launch fakedriver.Launch) bool {
			repeated := seen[launch.Kernel]
			seen[launch.Kernel] = true
			return repeated || !ofTheHead(launch)
		})
		step{before: firstsOfTheHead}.check(t, card, engine.Model, firsts) // while the memory is still there
		return nil
	}))
}

func (b Backend) onlyOptOutRelays(t *testing.T) {
	request := threePieces(t)
	for loop, waits := range map[capture.Loop]int{capture.Default: 1, capture.Captured: 1, capture.OptOut: 3} {
		once, _ := b.decide(t, loop, request)
		twice, _ := b.decide(t, loop, request, request)
		if got := [...]int{twice.Waits - once.Waits, twice.Downloads - once.Downloads}; got != [...]int{waits, waits} {
			t.Errorf("%s: a request takes %v waits and downloads, want %d of each", loop, got, waits)
		}
		if onDevice := slices.ContainsFunc(once.Launches, ofTheHead); onDevice != (loop == capture.Default) {
			t.Errorf("%s: that it launches the head's kernels is %t", loop, onDevice)
		}
	}
}
