package tenstorrent

import (
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

func slowDevice(t *testing.T) devices.Device {
	t.Helper()
	device := realDevice(t)
	if device.Info().Simulated && os.Getenv("CAPBENCH_TEST_SLOW") == "" {
		t.Skip("takes a simulator minutes a token: set CAPBENCH_TEST_SLOW=1")
	}
	return device
}

func TestSimulatorAgreesWithTransformersOnSmolLM2(t *testing.T) {
	const count = 3
	device, model := slowDevice(t), testkit.SmolLM2(t)
	want := testkit.ReadJSON[struct {
		Cases []struct{ Prompt, Tokens []int32 }
	}](t, testkit.Data(t, "smollm2", "tokens.json")).Cases[0]
	decoder := backendtest.Decoder(t, device, model, capture.Captured, len(want.Prompt)+count)
	if got := agreesWithTheCPU(t, decoder, model, want.Prompt, count); !slices.Equal(got, want.Tokens[:count]) {
		t.Errorf("got %v, but transformers has %v", got, want.Tokens[:count])
	}
}

// What fits in a core's memory, how much a long sum loses, and how many commands a trace holds depend on widths that
// small models lack.
func TestSimulatorHoldsOneLayerAtFullWidthToFloat64(t *testing.T) {
	for name, f := range map[string]family{
		"qwen3-0.6b": {"qwen3", "Qwen3ForCausalLM", 1, 1024, 3072, 16, 8, 128, 151936, true, nil},
		"qwen3-4b":   {"qwen3", "Qwen3ForCausalLM", 1, 2560, 9728, 32, 8, 128, 4096, true, nil},
		"mistral-7b": {"mistral", "MistralForCausalLM", 1, 4096, 14336, 32, 8, 128, 4096, false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			device, model := slowDevice(t), f.checkpoint(t, f.vocabulary)
			session := backendtest.Open(t, device, model, devices.Options{Positions: 4, Taps: true})
			graph, err := session.Capture()
			testkit.Must(t, err)
			defer graph.Close()
			holdToFloat64(t, session, model, backendtest.Prompt(3), 0.03)

			used, err := strconv.ParseInt(session.(devices.Annotator).Annotations()["trace_bytes"], 10, 64)
			testkit.Must(t, err)
			const layers = 40
			t.Logf("one layer and the head take %d bytes of trace", used)
			if layers*used > traceRegion(models.Config{Layers: layers}) {
				t.Errorf("%d layers might not fit in their trace region", layers)
			}
		})
	}
}

// Every position before the last holds real keys and values, so that each of attention's sums counts.
func TestSimulatorHoldsAttentionToFloat64FarIntoTheCache(t *testing.T) {
	for size, lengths := range map[int][]int{32: {300}, 64: {300}, 128: {33, 257, 1056, 4096}, 256: {300}} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			f := family{"qwen3", "Qwen3ForCausalLM", 1, 64, 32, 4, 1, size, 128, true, map[string]any{"max_position_embeddings": 4096}}
			device, model := slowDevice(t), f.checkpoint(t, f.vocabulary)
			session := backendtest.Open(t, device, model, devices.Options{Positions: slices.Max(lengths), Taps: true})
			for _, length := range lengths {
				holdToFloat64(t, session, model, backendtest.Prompt(length), 0.05)
			}
		})
	}
}
