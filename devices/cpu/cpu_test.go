package cpu

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu/internal/simd"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

// tolerance allows for float32 sums in another order than PyTorch's.
const tolerance = 1e-3

func device(t testing.TB, kernels simd.Kernels, threads int) devices.Device {
	t.Helper()
	opened, err := newDevice(kernels, threads)
	testkit.Must(t, err)
	return opened
}

func host(t testing.TB) devices.Device {
	t.Helper()
	opened, err := Open(0)
	testkit.Must(t, err)
	return opened
}

func TestBestKernels(t *testing.T) { backendtest.Run(t, host(t), tolerance) }

func TestPortableKernels(t *testing.T) {
	backendtest.RunKernels(t, device(t, simd.Portable{}, 1), tolerance)
}

func TestSmolLM2(t *testing.T) { backendtest.RunSmolLM2(t, host(t), tolerance) }

func TestNeitherThreadsNorBatchingChangeABit(t *testing.T) {
	for _, name := range []string{"seeded:tiny-moe", testkit.Data(t, "checkpoints", "gguf_qwen35moe")} {
		changesNoBit(t, testkit.Model(t, name))
	}
}

func changesNoBit(t *testing.T, model *models.Model) {
	prompt := backendtest.Prompt(71)
	logitsAfter := func(threads, batched int) []float32 {
		session := backendtest.Open(t, device(t, simd.Best(), threads), model, devices.Options{Positions: len(prompt)})
		testkit.Must(t, session.Prefill(prompt[:batched]))
		for position := batched; position < len(prompt); position++ {
			testkit.Must(t, session.Feed(prompt[position], position))
			testkit.Must(t, session.Forward())
		}
		logits := make([]float32, model.Config.Vocabulary)
		testkit.Must(t, session.Logits(logits))
		return logits
	}
	want := logitsAfter(1, 1)
	for _, threads := range []int{1, 3, 16} {
		if !slices.Equal(logitsAfter(threads, len(prompt)), want) {
			t.Errorf("a batched prompt on %d threads gives other logits than single steps on one", threads)
		}
	}
}

func TestSeededTokensAreVariedAndDependOnTheWholePrompt(t *testing.T) {
	for _, preset := range []string{"seeded:tiny", "seeded:tiny-moe", "seeded:small", "seeded:tiny-qwen2", "seeded:tiny-hybrid", "seeded:tiny-hybrid-moe"} {
		decoder := backendtest.Decoder(t, host(t), testkit.Model(t, preset), capture.Default, 100)
		prompt := backendtest.Prompt(29)
		first, err := decoder.Generate(prompt, 64, nil)
		testkit.Must(t, err)
		prompt[1]++
		second, err := decoder.Generate(prompt, 64, nil)
		testkit.Must(t, err)

		distinct, changed := len(slices.Compact(slices.Sorted(slices.Values(first.Tokens)))), 0
		for i := range first.Tokens {
			if first.Tokens[i] != second.Tokens[i] {
				changed++
			}
		}
		t.Logf("%s: %d distinct tokens in 64; %d change with the second prompt token", preset, distinct, changed)
		if distinct < 40 || changed < 40 {
			t.Errorf("%s: want at least 40 of each", preset)
		}
	}
}

func TestAModelLargerThanMemoryIsRefusedBeforeLoading(t *testing.T) {
	small, err := newDevice(simd.Portable{}, 1)
	testkit.Must(t, err)
	small.About.Memory = 8e9
	_, err = small.Open(testkit.Model(t, "seeded:mistral-7b"), devices.Options{Positions: 64})
	testkit.WantError(t, err, problem.ExitBadInput, "too large", "8.0 GB", "14.5 GB")
}

func TestPoolFinishesEachPhaseBeforeTheNext(t *testing.T) {
	const tasks = 13
	pool := newPool(8, simd.Best().Pause)
	defer pool.close()
	for round := range 200 {
		var done atomic.Int64
		var ran [5][tasks]int
		var phases []phase
		for i := range ran {
			phases = append(phases, phase{tasks, func(_ *worker, task int) {
				if before := done.Load(); before < int64(i*tasks) {
					t.Errorf("phase %d began after only %d tasks", i, before)
				}
				ran[i][task]++
				done.Add(1)
			}})
		}
		pool.run(phases)
		for i, counts := range ran {
			if slices.Min(counts[:]) != 1 || slices.Max(counts[:]) != 1 {
				t.Fatalf("the tasks of phase %d ran %v times", i, counts)
			}
		}
		if round%50 == 0 {
			time.Sleep(5 * idleLimit) // the helpers go to sleep, and must wake
		}
	}
}
