// Package backendtest is the set of tests that every backend must pass.
package backendtest

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/contract"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

// QuantisedTolerance allows for the inputs of quantised matrices, which every backend rounds to 16 bits.
const QuantisedTolerance = 1e-2

// Run tests a device whose logits must be within tolerance of those of transformers in float32.
func Run(t *testing.T, device devices.Device, tolerance float64) {
	RunKernels(t, device, tolerance)
	RunSession(t, device, "seeded:tiny", "seeded:tiny-moe", "seeded:tiny-hybrid-moe")
}

// RunKernels is the part of [Run] that a second set of kernels for the same machine must pass too.
func RunKernels(t *testing.T, device devices.Device, tolerance float64) {
	t.Run("contract", func(t *testing.T) { keepsContract(t, device) })
	for _, family := range []string{"llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "qwen3_5", "qwen3_5_moe"} {
		t.Run("transformers/"+family, func(t *testing.T) { matchesFolder(t, device, testkit.Data(t, "checkpoints", family), tolerance) })
	}
	for _, architecture := range []string{"llama", "qwen2", "qwen3", "qwen3moe", "qwen35", "qwen35moe"} {
		t.Run("transformers/GGUF/"+architecture, func(t *testing.T) {
			matchesFolder(t, device, testkit.Data(t, "checkpoints", "gguf_"+architecture), max(tolerance, QuantisedTolerance))
		})
	}
	if dir := os.Getenv("CAPBENCH_TEST_CHECKPOINT"); dir != "" {
		t.Run("transformers/own", func(t *testing.T) { matchesFolder(t, device, dir, tolerance) })
	}
}

// RunSmolLM2 holds the device to transformers' tokens on a real checkpoint.
func RunSmolLM2(t *testing.T, device devices.Device, tolerance float64) {
	matchesTransformers(t, device, testkit.SmolLM2(t), testkit.Data(t, "smollm2", "tokens.json"), tolerance, capture.Captured)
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
	mostWork := math.MaxInt
	if device.Info().Name.Kind == "cpu" && os.Getenv("CAPBENCH_TEST_SLOW") == "" {
		mostWork = 400_000 // the test of "capbench contract" runs the rest
	}
	results, err := contract.RunUpTo(t.Context(), device, mostWork)
	testkit.Must(t, err)
	for _, r := range results {
		if r.Failed() {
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
	matchesTransformers(t, device, testkit.Model(t, dir), filepath.Join(dir, "expected.json"), tolerance, capture.Loops()...)
}

// matchesTransformers goes on from the expected token after a near-tie, so that every step is still judged.
func matchesTransformers(t *testing.T, device devices.Device, model *models.Model, path string, tolerance float64, loops ...capture.Loop) {
	expected := testkit.ReadJSON[struct {
		Cases []struct {
			Prompt, Tokens []int32
			Top            [][][2]float64
		}
	}](t, path)
	for _, loop := range loops {
		decoder := Decoder(t, device, model, loop, 300)
		var worst float64
		var steps, ties int
		for _, want := range slices.Backward(expected.Cases) { // longest first, so that the rest find its cache
			_, err := decoder.Generate(want.Prompt, len(want.Tokens), func(step int, logits []float32, picked int32) (int32, error) {
				top := want.Top[step]
				for _, entry := range top {
					worst = max(worst, math.Abs(float64(logits[int(entry[0])])-entry[1]))
				}
				steps++
				if picked != want.Tokens[step] {
					ties++
					if picked != int32(top[1][0]) || top[0][1]-top[1][1] > 2*tolerance {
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
