package cuda

import (
	"fmt"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/internal/engine/check/decidetest"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/internal/testkit"
)

const clefFlash = "seeded:clef-flash"

func TestGPUDecides(t *testing.T) {
	for _, capability := range []string{"", "75", "80"} {
		t.Run(capability, func(t *testing.T) {
			t.Setenv("CAPBENCH_CUDA_PORTABLE", capability)
			decidetest.Run(t, device(t), systemone.MaxTokens, 1e-3)
		})
	}
}

func host(t *testing.T) devices.Device {
	opened, err := cpu.Open(0)
	testkit.Must(t, err)
	return opened
}

// wantSameDecisions does not count top choices: among so many options, some always tie.
func wantSameDecisions(t *testing.T, name string, reference devices.Device, requests ...systemone.Request) {
	card, model := device(t), testkit.Model(t, name)
	got := decidetest.Decide(t, decide.Engine{Device: card, Model: model, Loop: capture.Captured}, requests...)
	var d decidetest.Divergence
	for i, want := range decidetest.Decide(t, decide.Engine{Device: reference, Model: model, Loop: capture.OptOut}, requests...) {
		d.Add(want.Probabilities, got[i].Probabilities)
	}
	t.Logf("%s: mean KL %.1e, %+v", name, d.Mean(), d)
	d.OtherTops = 0
	if !d.MeetsRule() {
		t.Error("the KL rule is broken")
	}
}

func TestGPUDecidesAsTheCPUDoesAtTheRoutesBounds(t *testing.T) {
	wantSameDecisions(t, decide.DefaultModel, host(t), decidetest.FilledRequest(20000, 64, 4), decidetest.FilledRequest(100, 1, 256))
}

func TestGPUDecidesOnFloat32Weights(t *testing.T) {
	_, requests := decidetest.Cases(t, 4096)
	wantSameDecisions(t, decidetest.InFloat32(t, 1.0/1024), host(t), requests...)
}

func TestGPUHasTheHostsHeadAtFullSize(t *testing.T) {
	if device(t).Info().Memory < 24e9 {
		t.Skip("needs a GPU with 24 GB")
	}
	wantSameDecisions(t, clefFlash, device(t), decidetest.FilledRequest(1000, 12, 5))
}

// BenchmarkDecide gives the 9B shape eight questions of four options, in prompts of the buckets' lengths.
func BenchmarkDecide(b *testing.B) {
	bare, err := decide.CountTokens(testkit.Model(b, clefFlash), decidetest.FilledRequest(0, 8, 4))
	testkit.Must(b, err)
	for _, tokens := range []int{4096, 10240, systemone.MaxTokens} {
		b.Run(fmt.Sprint(tokens), func(b *testing.B) {
			decidetest.Benchmark(b, device(b), clefFlash, decidetest.FilledRequest(tokens-bare, 8, 4))
		})
	}
}
