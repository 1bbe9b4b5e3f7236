package tenstorrent

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/testkit"
)

// mockCluster describes one Blackhole with two columns of cores fused off, as a current card has.
const mockCluster = `arch: {0: blackhole}
chips: {}
ethernet_connections: []
chips_with_mmio: [{0: 0}]
harvesting:
  0: {noc_translation: true, harvest_mask: 192, dram_harvesting_mask: 0, eth_harvesting_mask: 288, pcie_harvesting_mask: 2, l2cpu_harvesting_mask: 0}
boards:
  - [{board_id: %d}, {board_type: %s}, {chips: [0]}]
`

// mockWorker starts the real worker on tt-metal's mock device, which allocates but computes nothing.
func mockWorker(t testing.TB, board string) *worker {
	t.Helper()
	t.Setenv(simulatorVariable, "") // to be restored
	testkit.Must(t, os.Unsetenv(simulatorVariable))
	if _, err := findPython(); err != nil {
		t.Skipf("needs ttnn and SFPI: %v", err)
	}
	r := rig{root: t.TempDir()}
	r.addCard(t, "0", firstAddress, "0xb140", board)
	on := r.device(t, 0).(*device)
	id := map[string]int64{"p150": 0x40, "p300": 0x45}[board] << 36 // it holds the kind of board
	cluster := testkit.Write(t, filepath.Join(r.root, "cluster.yaml"), fmt.Sprintf(mockCluster, id, board))
	on.settings = append(on.settings, "TT_METAL_MOCK_CLUSTER_DESC_PATH="+cluster, visibleVariable+"=0")
	script, err := filepath.Abs("testdata/undispatched.py")
	testkit.Must(t, err)
	python := program(t, "python", fmt.Sprintf("exec '%s' '%s'", on.python, script))
	w, err := startWorker(python, on.chip)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, w.close()) })
	return w
}

// wholeStep is what testdata/undispatched.py says of a step with hundreds of operations.
var wholeStep = regexp.MustCompile(`step: validated \d{3,} operations`)

func TestSimulatorMockValidatesFullSizeModels(t *testing.T) {
	for name, board := range map[string]string{"qwen3-0.6b": "p300", "qwen3-4b": "p150", "mistral-7b": "p150"} {
		t.Run(name, func(t *testing.T) {
			log := keepLog(t)
			w, model := mockWorker(t, board), testkit.Model(t, "seeded:"+name)
			options := devices.Options{Positions: 16384}
			_, err := w.call("open", args{"trace_region": traceRegion(model.Config)}, nil)
			testkit.Must(t, err)
			// Its last rows have the worker allocate a whole weight, without the gigabytes that would fill it.
			all := chunksOf(weights(model, cachePositions(options.Positions)))
			testkit.Must(t, w.load(slices.DeleteFunc(all, func(c chunk) bool { return c.first+c.count < c.rows() })))
			w.backlog += compiling
			_, err = w.await("build", shapeOf(model.Config, options), nil)
			testkit.Must(t, err)
			usage, err := w.call("usage", nil, nil)
			testkit.Must(t, err)
			t.Logf("%.1f GB are in use\n%s", float64(usage.Memory)/1e9, log())
			if usage.Memory < model.Weights.Bytes() || fatal.MatchString(log()) || !wholeStep.MatchString(log()) {
				t.Errorf("want a whole step validated with no fatal line, and room taken for %d bytes of weights", model.Weights.Bytes())
			}
		})
	}
}

// BenchmarkLoad gives the host's share of loading Mistral-7B: as seeded weights, which it must also make, and as a
// checkpoint that is already in memory.
func BenchmarkLoad(b *testing.B) {
	w, model := mockWorker(b, "p150"), testkit.Model(b, "seeded:mistral-7b")
	_, err := w.call("open", args{"trace_region": traceRegion(model.Config)}, nil)
	testkit.Must(b, err)
	load := func(b *testing.B) {
		b.SetBytes(model.Weights.Bytes())
		for b.Loop() {
			testkit.Must(b, w.load(chunksOf(weights(model, cachePositions(1)))))
		}
	}
	b.Run("seeded", load)

	largest := make([]byte, model.Weights.Head.Bytes()) // which no cache holds, so it can stand for every tensor
	model.Weights.Head.ReadBF16(largest, 0)
	for _, t := range model.Weights.All() {
		t.Seed, t.Data = nil, largest[:t.Bytes()]
	}
	b.Run("checkpoint", load)
}
