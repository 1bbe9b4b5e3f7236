// Package backendtest is the set of tests that every backend must pass.
package backendtest

import (
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/contract"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

// Run tests a device whose logits must be within tolerance of those of transformers in float32.
func Run(t *testing.T, device devices.Device, tolerance float64) {
	t.Run("contract", func(t *testing.T) { keepsContract(t, device) })
	for _, family := range []string{"llama", "mistral", "qwen3", "qwen3_moe"} {
		t.Run("transformers/"+family, func(t *testing.T) { matchesFolder(t, device, testkit.Data(t, "checkpoints", family), tolerance) })
	}
	if dir := os.Getenv("CAPBENCH_TEST_CHECKPOINT"); dir != "" {
		t.Run("transformers/own", func(t *testing.T) { matchesFolder(t, device, dir, tolerance) })
	}
	for _, preset := range []string{"seeded:tiny", "seeded:tiny-moe"} {
		t.Run("loops agree/"+preset, func(t *testing.T) { loopsAgree(t, device, testkit.Model(t, preset)) })
	}
	t.Run("capture keeps the state", func(t *testing.T) { captureKeepsState(t, device) })
	t.Run("goroutines take turns", func(t *testing.T) { goroutinesTakeTurns(t, device) })
	t.Run("misuse is an error", func(t *testing.T) { misuseIsAnError(t, device) })
}

// RunSmolLM2 holds the device to transformers' tokens on a real checkpoint.
func RunSmolLM2(t *testing.T, device devices.Device, tolerance float64) {
	matchesTransformers(t, device, testkit.SmolLM2(t), testkit.Data(t, "smollm2", "tokens.json"), tolerance)
}

// Open opens a session until the test ends.
func Open(t testing.TB, device devices.Device, model *models.Model, options devices.Options) devices.Session {
	t.Helper()
	session, err := device.Open(model, options)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, session.Close()) })
	return session
}

// Decoder returns a decoder on a session of its own, until the test ends.
func Decoder(t testing.TB, device devices.Device, model *models.Model, loop capture.Loop, positions int) *capture.Decoder {
	t.Helper()
	decoder := capture.NewDecoder(Open(t, device, model, devices.Options{Positions: positions}), loop, model.Config.Vocabulary)
	t.Cleanup(func() { testkit.Must(t, decoder.Close()) })
	return decoder
}

// Prompt returns length ids that any model has.
func Prompt(length int) []int32 {
	ids := make([]int32, length)
	for i := range ids {
		ids[i] = int32((i*i + 7*i + length) % 127)
	}
	return ids
}

func keepsContract(t *testing.T, device devices.Device) {
	results, err := contract.Run(t.Context(), device)
	testkit.Must(t, err)
	for _, r := range results {
		if !r.OK {
			t.Errorf("%s, %s (planted: %t): %s", r.Kernel, r.Case, r.Planted, r.Failure)
		}
	}
	for _, check := range []string{"over the limit", "guard band", "different bits"} {
		if !slices.ContainsFunc(results, func(r contract.Result) bool { return r.Planted && strings.Contains(r.Failure, check) }) {
			t.Errorf("no planted bug failed for %q, so nothing shows that this check can", check)
		}
	}
}

func matchesFolder(t *testing.T, device devices.Device, dir string, tolerance float64) {
	matchesTransformers(t, device, testkit.Model(t, dir), filepath.Join(dir, "expected.json"), tolerance)
}

// matchesTransformers goes on from the expected token after a near-tie, so that every step is still judged.
func matchesTransformers(t *testing.T, device devices.Device, model *models.Model, path string, tolerance float64) {
	expected := testkit.ReadJSON[struct {
		Cases []struct {
			Prompt, Tokens []int32
			Top            [][][2]float64
		}
	}](t, path)
	for _, loop := range capture.Loops() {
		decoder := Decoder(t, device, model, loop, 300)
		var worst float64
		var steps, ties int
		for _, want := range slices.Backward(expected.Cases) { // longest first, so that the rest find its cache
			_, err := decoder.Generate(want.Prompt, len(want.Tokens), func(step int, logits []float32, picked int32) (int32, error) {
				top := want.Top[step]
				for _, entry := range top {
					worst = max(worst, math.Abs(float64(logits[int(entry[0])])-entry[1]))
				}
				if steps++; picked != want.Tokens[step] {
					if ties++; picked != int32(top[1][0]) || top[0][1]-top[1][1] > 2*tolerance {
						t.Errorf("%s, prompt of %d, step %d: picked %d, but transformers has %v", loop, len(want.Prompt), step, picked, top)
					}
				}
				return want.Tokens[step], nil
			})
			testkit.Must(t, err)
		}
		t.Logf("%s: %d of %d tokens equal; largest logit error %.1e", loop, steps-ties, steps, worst)
		if steps == 0 || !(worst <= tolerance) {
			t.Errorf("%s: logits are off by %g over %d steps, want at most %g", loop, worst, steps, tolerance)
		}
	}
}

func loopsAgree(t *testing.T, device devices.Device, model *models.Model) {
	const maxTokens, positions = 12, 530
	lengths := []int{510, 250, 5, 29, 5, 1}
	var want [][]int32
	for _, length := range lengths { // each from a fresh session, which no earlier request can have spoiled
		g, err := Decoder(t, device, model, capture.OptOut, length+maxTokens).Generate(Prompt(length), maxTokens, nil)
		testkit.Must(t, err)
		want = append(want, g.Tokens)
	}
	for loop, replays := range map[capture.Loop]int{capture.Default: 0, capture.OptOut: 0, capture.Captured: maxTokens - 1} {
		decoder := Decoder(t, device, model, loop, positions)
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
	const steps = 20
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
	if graph.Replays() != 1 {
		t.Errorf("%d replays were counted, but one was accepted", graph.Replays())
	}
	testkit.Must(t, graph.Close())
	testkit.Must(t, session.Close())
	refused("a prompt after Close", session.Prefill(Prompt(5)))
}
