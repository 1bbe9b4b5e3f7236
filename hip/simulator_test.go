package hip

import (
	"math"
	"slices"
	"testing"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/engine/check/contract"
	"github.com/capbench/capbench/internal/engine/check/decidetest"
	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

func emulated(t *testing.T) devices.Device {
	t.Helper()
	if !isEmulated() {
		t.Skip("needs AMD's emulator: see docs/development.md")
	}
	device, err := Open(0)
	testkit.Must(t, err)
	if !device.Info().Simulated {
		t.Fatalf("%+v is not marked as simulated", device.Info())
	}
	return device
}

func TestSimulatorKeepsTheContractAtSmallSizes(t *testing.T) {
	results, err := contract.Run(t.Context(), emulated(t))
	testkit.Must(t, err)
	passed := map[string]bool{}
	for _, r := range results {
		if r.Failed() || r.Skipped && (r.OK || r.Planted) {
			t.Errorf("%+v", r)
		}
		passed[r.Kernel] = passed[r.Kernel] || r.OK && !r.Planted
	}
	for kernel, ran := range passed {
		if !ran {
			t.Errorf("no case of %s passed", kernel)
		}
	}
}

func TestSimulatorFitsEveryKernel(t *testing.T) {
	fits, err := contract.Fits(emulated(t))
	testkit.Must(t, err)
	if len(fits) != len(gpu.Kernels(gpu.Portable)) {
		t.Errorf("%d kernels were described, want %d", len(fits), len(gpu.Kernels(gpu.Portable)))
	}
	for _, fit := range fits {
		if fit.Failed() || fit.Registers == 0 {
			t.Errorf("%+v", fit)
		}
	}
}

func TestSimulatorReplaysWhatTheCPUComputes(t *testing.T) {
	const promptLength, maxTokens = 5, 4
	eachModel(t, []string{"qwen2", "qwen3_moe", "qwen3_5_moe", "gguf_llama", "gguf_qwen3moe", "gguf_qwen35"}, func(t *testing.T, model *models.Model, on []devices.Device) {
		var logits [2][]float32
		var got [2]capture.Generation
		for i, device := range on {
			var err error
			decoder := backendtest.Decoder(t, device, model, capture.Captured, promptLength+maxTokens)
			got[i], err = decoder.Generate(backendtest.Prompt(promptLength), maxTokens, func(_ int, row []float32, picked int32) (int32, error) {
				logits[i] = append(logits[i], row...)
				return picked, nil
			})
			testkit.Must(t, err)
		}
		var worst float64
		for i := range logits[0] {
			worst = max(worst, math.Abs(float64(logits[0][i]-logits[1][i])))
		}
		t.Logf("tokens %v, largest logit difference %.1e", got[0].Tokens, worst)
		if !(worst <= tolerance) || !slices.Equal(got[0].Tokens, got[1].Tokens) || got[0].Replays != maxTokens-1 {
			t.Errorf("got %+v, want the CPU's %v with %d replays", got[0], got[1].Tokens, maxTokens-1)
		}
	})
}

// eachModel runs a test on each of the tiny checkpoints, with the emulator and the CPU in that order.
func eachModel(t *testing.T, checkpoints []string, test func(*testing.T, *models.Model, []devices.Device)) {
	device := emulated(t)
	host, err := cpu.Open(0)
	testkit.Must(t, err)
	for _, name := range checkpoints {
		t.Run(name, func(t *testing.T) {
			test(t, testkit.Model(t, testkit.Data(t, "checkpoints", name)), []devices.Device{device, host})
		})
	}
}

func TestSimulatorBatchesAsTheCPUDoes(t *testing.T) {
	request := protocol.Request{MaxTokens: 3, Repeat: 1, Concurrency: 3, Top: 1}
	for i, tokens := range []int{3, 2, 3} {
		request.Prompts = append(request.Prompts, protocol.Prompt{IDs: backendtest.Prompt(1 + 2*i), MaxTokens: tokens})
	}
	eachModel(t, []string{"qwen3_moe", "qwen3_5"}, func(t *testing.T, model *models.Model, on []devices.Device) {
		got := backendtest.Serve(t, capture.Engine{Device: on[0], Model: model, Loop: capture.Captured}, request)
		for i, want := range backendtest.Serve(t, capture.Engine{Device: on[1], Model: model, Loop: capture.Captured}, request) {
			for step, top := range want.Top {
				best := got[i].Top[step][0]
				if best.Token != top[0].Token || !(math.Abs(best.Value-top[0].Value) <= tolerance) || *got[i].Replays != *want.Replays {
					t.Errorf("prompt %d, step %d: got %v with %d replays, want %v with %d", i, step, best, *got[i].Replays, top[0], *want.Replays)
				}
			}
		}
	})
}

func TestSimulatorDecidesAsBothReferencesDo(t *testing.T) {
	const shortest = 256 // tokens, which one case fits in
	decidetest.MatchesReferences(t, emulated(t), capture.Captured, shortest, 1e-4)
}

func TestSimulatorRefusesAnAbsentIndex(t *testing.T) {
	emulated(t)
	_, err := Open(99)
	testkit.WantError(t, err, problem.ExitRefused, "no hip:99")
}
