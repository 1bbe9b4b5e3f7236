// Package cpu runs the built-in engine on the host's cores: as many as GOMAXPROCS allows.
//
// Its graph behaves as a GPU's does. It holds the arguments that each operation had at capture, and is handed to
// the cores whole, where an eager step hands over one operation at a time.
package cpu

import (
	"fmt"
	"runtime"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu/internal/simd"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models"
)

var traits = op.Traits{
	Ops: []op.Op{
		op.Embed{}, op.Project{}, op.AddBias{}, op.Attend{}, op.Recur{}, op.Route{}, op.Gate{}, op.Mix{}, op.Head{}, op.Pick{}, op.Copy{}, op.Sweep{}, op.Gather{},
		op.Place{}, op.Normalize{}, op.Pool{}, op.Consult{}, op.Pair{}, op.Score{},
	},
	Types: quant.All(), MaxRecur: models.DeltaNet{KeySize: 1024, ValueSize: 1024, Taps: 16},
	MaxBatch: 64, CacheElement: op.Word, CandidateRows: 512, Multiple: 1, MaxHeadSize: 1024,
	SweepBytes:       256 << 20,
	AttentionScratch: func(_, _ int) int64 { return 0 },
	Scratch:          func([]op.Op) int64 { return 0 },
}

// Open returns the host's processor, which is the only CPU device and has index 0.
func Open(index int) (devices.Device, error) {
	if index != 0 {
		return nil, problem.Refused("there is no cpu:%d: all cores together are the one device cpu", index)
	}
	return newDevice(simd.Best(), runtime.GOMAXPROCS(0))
}

func newDevice(kernels simd.Kernels, threads int) (*forward.Device, error) {
	memory, err := usableMemory()
	if err != nil {
		return nil, fmt.Errorf("reading the size of memory: %w", err)
	}
	return &forward.Device{
		About: devices.Info{
			Name: devices.Name{Kind: "cpu"}, Model: processorName(), ID: "cpu", Memory: memory,
			Driver: fmt.Sprintf("%s kernels, %d threads", kernels.Name(), threads),
		},
		Traits:     traits,
		NewMachine: func() (op.Machine, error) { return newMachine(kernels, threads), nil },
	}, nil
}
