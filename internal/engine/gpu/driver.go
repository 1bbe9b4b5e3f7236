// Package gpu runs the forward's operations as GPU kernels. A vendor's package supplies only the [Driver].
package gpu

import (
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
)

// An Address is a place in device memory.
type Address = uint64

// A Driver is one stream on one GPU, with [Source] loaded. Work runs in the order that it is queued.
type Driver interface {
	// Bind makes the GPU current on the calling thread. Every other call comes after it, on that same thread.
	Bind() error

	Alloc(size int64) (Address, error)
	Free(Address) error
	Zero(dst Address, size int64) error
	// Upload is done with src when it returns.
	Upload(dst Address, src []byte) error
	// Download waits for all queued work.
	Download(dst []byte, src Address) error
	MemoryInUse() (int64, error)

	// Prepare does all the host's work for a launch that it can, and returns the function that queues it.
	Prepare(Launch) (func() error, error)
	// Capture records what queue queues, and runs none of it.
	Capture(queue func() error) (Executable, error)
	// Fit holds what the loaded kernel takes against what this GPU has.
	Fit(Kernel) (Fit, error)

	Close() error
}

// An Executable is an instantiated graph.
type Executable interface {
	Launch() error
	Close() error
}

// A Launch is one call of a kernel.
type Launch struct {
	Kernel       string
	GridX, GridY int
	Threads      int
	Args         []byte // the kernel's one parameter, a struct
	// Overlap lets the kernel start before the one before it has finished, where the GPU can do that.
	Overlap bool
	// Tiled marks a kernel that wants much shared memory, where the others want the same chip area as cache.
	Tiled bool
}

// NewDevice makes a device of a GPU that reads prompts a token at a time. open is called once for each session.
func NewDevice(info devices.Info, open func() (Driver, error)) devices.Device {
	return newDevice(info, open, Kernels(), 1)
}

// NewTensorDevice is like [NewDevice], for a GPU that also has the [TensorKernels] and so reads prompts in batches.
func NewTensorDevice(info devices.Info, open func() (Driver, error)) devices.Device {
	return newDevice(info, open, append(Kernels(), TensorKernels()...), maxBatch)
}

func newDevice(info devices.Info, open func() (Driver, error), kernels []Kernel, batch int) devices.Device {
	return &forward.Device{
		About: info,
		Traits: op.Traits{
			Ops: supportedOps(), Types: []quant.Type{quant.BF16},
			MaxBatch: batch, MaxBatchHeadSize: maxBatchHeadSize, MinBatch: minBatch, RoundsBatches: true,
			CacheElement: 2, CandidateRows: block / warp * teamRows, Multiple: chunk,
			MaxHeadSize: maxHeadSize, SweepBytes: 2 << 30, AttentionScratch: attentionScratch,
		},
		NewMachine: func() (op.Machine, error) {
			driver, err := open()
			return &machine{driver: driver, kernels: kernels}, err
		},
	}
}
