package backendtest

import (
	"runtime"
	"slices"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

// RunSession holds a device to what [devices.Session] promises, on the given presets. It needs no reference, so it
// also serves a backend whose kernels are not capbench's.
func RunSession(t *testing.T, device devices.Device, presets ...string) {
	for _, preset := range presets {
		t.Run("loops agree/"+preset, func(t *testing.T) { loopsAgree(t, device, testkit.Model(t, preset)) })
	}
	t.Run("capture keeps the state", func(t *testing.T) { captureKeepsState(t, device) })
	t.Run("goroutines take turns", func(t *testing.T) { goroutinesTakeTurns(t, device) })
	t.Run("misuse is an error", func(t *testing.T) { misuseIsAnError(t, device) })
}

func loopsAgree(t *testing.T, device devices.Device, model *models.Model) {
	maxTokens, lengths := 12, []int{510, 250, 5, 29, 5, 1}
	if device.Info().Simulated { // it takes seconds a token
		maxTokens, lengths = 4, []int{62, 2}
	}
	var want [][]int32
	for _, length := range lengths { // each from a fresh session, which no earlier request can have spoiled
		g, err := Decoder(t, device, model, capture.OptOut, length+maxTokens).Generate(Prompt(length), maxTokens, nil)
		testkit.Must(t, err)
		want = append(want, g.Tokens)
	}
	for loop, replays := range map[capture.Loop]int{capture.Default: 0, capture.OptOut: 0, capture.Captured: maxTokens - 1} {
		decoder := Decoder(t, device, model, loop, lengths[0]+maxTokens+8)
		for i, length := range lengths {
			g, err := decoder.Generate(Prompt(length), maxTokens, nil)
			testkit.Must(t, err)
			if len(g.Tokens) != maxTokens || !slices.Equal(g.Tokens, want[i]) || g.Replays != replays || !g.Finite {
				t.Errorf("%s, prompt of %d: got %+v, want %v with %d replays", loop, length, g, want[i], replays)
			}
		}
	}
}

func tokens(t *testing.T, session devices.Session) []int32 {
	t.Helper()
	picked, _, err := session.Tokens()
	testkit.Must(t, err)
	return picked
}

func captureKeepsState(t *testing.T, device devices.Device) {
	model := testkit.Model(t, "seeded:tiny")
	want, err := Decoder(t, device, model, capture.Default, 16).Generate(Prompt(5), 4, nil)
	testkit.Must(t, err)

	session := Open(t, device, model, devices.Options{Positions: 16})
	testkit.Must(t, session.Prefill(Prompt(5)))
	testkit.Must(t, session.Step())
	graph, err := session.Capture()
	testkit.Must(t, err)
	defer graph.Close()
	if got := tokens(t, session); len(got) != 2 || graph.Replays() != 0 {
		t.Fatalf("after capture there are tokens %v and %d replays, want two tokens and none", got, graph.Replays())
	}
	testkit.Must(t, graph.Replay())
	testkit.Must(t, session.Step())
	if got := tokens(t, session); !slices.Equal(got, want.Tokens) || graph.Replays() != 1 {
		t.Errorf("got %v with %d replays, want %v with one", got, graph.Replays(), want.Tokens)
	}
}

func goroutinesTakeTurns(t *testing.T, device devices.Device) {
	steps := 20
	if device.Info().Simulated {
		steps = 3
	}
	model := testkit.Model(t, "seeded:tiny")
	want, err := Decoder(t, device, model, capture.Default, 32).Generate(Prompt(5), steps+1, nil)
	testkit.Must(t, err)
	session := Open(t, device, model, devices.Options{Positions: 32})
	testkit.Must(t, session.Prefill(Prompt(5)))
	for range steps {
		done := make(chan error)
		go func() {
			runtime.LockOSThread() // never unlocked, so the thread ends and each step gets a new one
			done <- session.Step()
		}()
		testkit.Must(t, <-done)
	}
	if got := tokens(t, session); !slices.Equal(got, want.Tokens) {
		t.Errorf("got %v, want %v", got, want.Tokens)
	}
}

func misuseIsAnError(t *testing.T, device devices.Device) {
	session := Open(t, device, testkit.Model(t, "seeded:tiny"), devices.Options{Positions: 6})
	refused := func(what string, err error) {
		if err == nil {
			t.Errorf("%s was accepted", what)
		}
	}
	refused("a step before any prompt", session.Step())
	refused("an empty prompt", session.Prefill(nil))
	refused("a prompt longer than the session", session.Prefill(Prompt(7)))
	refused("an id outside the vocabulary", session.Prefill([]int32{256}))
	testkit.Must(t, session.Prefill(Prompt(5)))
	refused("feeding an id outside the vocabulary", session.Feed(-1, 5))
	refused("feeding a position outside the session", session.Feed(1, 6))
	refused("too little room for the logits", session.Logits(make([]float32, 255)))
	graph, err := session.Capture()
	testkit.Must(t, err)
	testkit.Must(t, graph.Replay())
	refused("a replay past the last position", graph.Replay())
	refused("a step past the last position", session.Step())
	refused("a forward past the last position", session.Forward())
	if graph.Replays() != 1 {
		t.Errorf("%d replays were counted, but one was accepted", graph.Replays())
	}
	testkit.Must(t, graph.Close())
	testkit.Must(t, session.Close())
	refused("a prompt after Close", session.Prefill(Prompt(5)))
}
