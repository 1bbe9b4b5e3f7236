package decide_test

import (
	"context"
	"errors"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/internal/engine/check/decidetest"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/internal/testkit"
)

func newEngine(t testing.TB, model string) decide.Engine {
	device, err := cpu.Open(0)
	testkit.Must(t, err)
	return decide.Engine{Device: device, Model: testkit.Model(t, model), Loop: capture.Captured}
}

func TestTheCPUMatchesBothReferences(t *testing.T) {
	longest := 2300 // tokens, which three pieces fit in
	if os.Getenv("CAPBENCH_TEST_SLOW") != "" {
		longest = systemone.MaxTokens
	}
	decidetest.Run(t, newEngine(t, decide.DefaultModel).Device, longest, 1e-9)
}

func TestAFloat32CheckpointDecidesAlike(t *testing.T) {
	cases, requests := decidetest.Cases(t, 256)
	got := decidetest.Decide(t, newEngine(t, decidetest.InFloat32(t, 1e-7)), requests[0])[0].Probabilities[0][0]
	if want := cases[0].Cloudflare["dark"]["true"]; !(math.Abs(got-want) < 1e-4) {
		t.Errorf("got %g, want %g", got, want)
	}
}

func TestAnAnswerDoesNotDependOnWhatCameBefore(t *testing.T) {
	engine, short := newEngine(t, decide.DefaultModel), decidetest.FilledRequest(10, 1, 2)
	alone := decidetest.Decide(t, engine, short)[0]
	after := decidetest.Decide(t, engine, decidetest.FilledRequest(600, 1, 5), short)[1]
	if !reflect.DeepEqual(alone.Decision, after.Decision) {
		t.Errorf("alone it is %v, and after a longer request %v", alone.Decision, after.Decision)
	}
}

func TestAPromptMayEndAtTheEdgeOfAPiece(t *testing.T) {
	engine := newEngine(t, decide.DefaultModel)
	bare, err := decide.CountTokens(engine.Model, decidetest.FilledRequest(0, 1, 2))
	testkit.Must(t, err)
	for tokens, replays := range map[int]int{1023: 2, 1024: 2, 1025: 3} {
		got := decidetest.Decide(t, engine, decidetest.FilledRequest(tokens-bare, 1, 2))[0]
		if got.InputTokens != tokens || got.Replays != replays || decide.Replays(tokens) != replays || got.NonFinite {
			t.Errorf("%d tokens: got %+v, want %d replays", tokens, got, replays)
		}
	}
}

func TestEveryFaultShows(t *testing.T) {
	engine := newEngine(t, decide.DefaultModel)
	requests := []systemone.Request{decidetest.FilledRequest(500, 2, 3), decidetest.FilledRequest(11, 2, 3), decidetest.FilledRequest(10, 2, 3)}
	sound := decidetest.Decide(t, engine, requests...)
	for _, fault := range decide.Faults {
		engine.Fault = fault.Name
		var d decidetest.Divergence
		replayed := true
		for i, got := range decidetest.Decide(t, engine, requests...) {
			d.Add(sound[i].Probabilities, got.Probabilities)
			replayed = replayed && got.Replays == sound[i].Replays
		}
		t.Logf("%s: %+v", fault.Name, d)
		if onlyReplays := fault.Name == "silent-fallback"; d.MeetsRule() != onlyReplays || replayed == onlyReplays {
			t.Errorf("%s: the answers diverge by %+v, and that it replayed is %t", fault.Name, d, replayed)
		}
	}
}

func TestACancelledRequestIsNotAnswered(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	answered, requests := 0, slices.Repeat([]systemone.Request{decidetest.FilledRequest(1, 1, 2)}, 2)
	err := newEngine(t, decide.DefaultModel).Serve(ctx, requests, func(int, decide.Result) error {
		answered++
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) || answered != 1 {
		t.Errorf("%d were answered, and the error is %v", answered, err)
	}
}

func TestRefusals(t *testing.T) {
	engine, plain := newEngine(t, decide.DefaultModel), decidetest.FilledRequest(1, 1, 2)
	check := func(requests ...systemone.Request) error { return engine.Check(requests) }
	parse := func(body string) systemone.Request {
		request, err := systemone.Parse([]byte(body))
		testkit.Must(t, err)
		return request
	}
	testkit.WantError(t, check(plain, decidetest.FilledRequest(1, 65, 2)), problem.ExitRefused, "request 2", "at most 64")
	testkit.WantError(t, check(parse(`{"state": "", "images": ["a"], "questions": {"q": {"type": "noul"}}}`)), problem.ExitRefused, "images")
	testkit.WantError(t, check(parse(`{"state": "", "questions": {"": {"type": "noul"}}}`)), problem.ExitBadInput, "neither an id nor instructions")
	wordy := parse(`{"state": "", "questions": {"q": {"type": "noul", "instructions": "` + strings.Repeat("a", systemone.MaxTokens) + `"}}}`)
	testkit.WantError(t, check(wordy), problem.ExitRefused, "without the state", "16384")

	engine.Device = struct{ devices.Device }{engine.Device}
	testkit.WantError(t, check(plain), problem.ExitRefused, "joint schema head is not implemented on")
	engine = newEngine(t, "seeded:tiny-hybrid")
	testkit.WantError(t, check(plain), problem.ExitRefused, "no joint schema head", decide.DefaultModel)
}

func BenchmarkOnTheCPU(b *testing.B) {
	decidetest.Benchmark(b, newEngine(b, decide.DefaultModel).Device, decide.DefaultModel, decidetest.FilledRequest(9000, 2, 4))
}
