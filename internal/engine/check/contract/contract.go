// Package contract holds each kernel of a device to a float64 reference.
//
// Every case runs twice, launched and then replayed, and must give the same bits. Every buffer lies between guard
// bands of NaN, so that a stray write is seen and a stray read spoils the result. Planted cases run a kernel that
// is wrong in a known way, and must fail: they show that the checks can.
package contract

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/problem"
)

// A Result is the outcome of one case.
type Result struct {
	Kernel  string `json:"kernel"`
	Case    string `json:"case"`
	Planted bool   `json:"planted"`
	// OK means that a sound kernel passed, or that a planted one failed.
	OK bool `json:"ok"`
	// Skipped means that the case is too large for a simulated device. It did not run, so it is not OK.
	Skipped bool `json:"skipped"`
	// Error is the largest difference from the reference, as a share of the reference's root mean square.
	Error   float64 `json:"error"`
	Failure string  `json:"failure,omitempty"`
}

// Failed reports whether the case ran and came out wrong.
func (r Result) Failed() bool { return !r.OK && !r.Skipped }

// simulatedWork is the most multiply-adds in a case that a simulated device runs, which takes it a few seconds.
const simulatedWork = 200_000

type testCase struct {
	kernel, name string
	work         int // roughly its multiply-adds; cases that are always small leave it out
	build        func(t *trial) []op.Op
	// spoil makes the first operation wrong, after the reference has been computed.
	spoil func(t *trial, o op.Op) op.Op
}

// Run runs every case on the device, or the small ones if it is simulated.
func Run(ctx context.Context, device devices.Device) ([]Result, error) {
	if device.Info().Simulated {
		return RunUpTo(ctx, device, simulatedWork)
	}
	return RunUpTo(ctx, device, math.MaxInt)
}

// RunUpTo skips the cases that take more than so many multiply-adds.
func RunUpTo(ctx context.Context, device devices.Device, mostWork int) ([]Result, error) {
	machine, traits, err := open(device)
	if err != nil {
		return nil, err
	}
	defer machine.Close()

	var results []Result
	for i, c := range slices.Concat(linearCases(traits), attentionCases(traits), tokenCases(traits), requestCases(), plantedCases(), plantedBatches(traits), typeCases(traits), recurCases(traits), jointCases()) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if c.work > mostWork {
			results = append(results, Result{Kernel: c.kernel, Case: c.name, Skipped: true})
			continue
		}
		t := &trial{machine: machine, traits: traits, random: rand.New(rand.NewPCG(1, uint64(i))), blocks: map[quant.Type][]byte{}}
		ops := c.build(t)
		if c.spoil != nil {
			ops[0] = c.spoil(t, ops[0])
		}
		worst, failure := t.judge(ops)
		if t.err != nil {
			return nil, fmt.Errorf("%s, %s: %w", c.kernel, c.name, t.err)
		}
		planted := c.spoil != nil
		results = append(results, Result{
			Kernel: c.kernel, Case: c.name, Planted: planted, OK: (failure != "") == planted, Error: worst, Failure: failure,
		})
	}
	return results, nil
}

// Fits returns what each kernel takes of a GPU, as its driver says. Other devices have no such figures.
func Fits(device devices.Device) ([]gpu.Fit, error) {
	machine, _, err := open(device)
	if err != nil {
		return nil, err
	}
	defer machine.Close()
	if onGPU, isGPU := machine.(interface{ Fits() ([]gpu.Fit, error) }); isGPU {
		return onGPU.Fits()
	}
	return nil, nil
}

func open(device devices.Device) (op.Machine, op.Traits, error) {
	backend, hasKernels := device.(*forward.Device)
	if !hasKernels {
		return nil, op.Traits{}, problem.Refused("%s runs none of capbench's own kernels, so it has no contract: use compare", device.Info().Name)
	}
	machine, err := backend.NewMachine()
	return machine, backend.Traits, err
}
