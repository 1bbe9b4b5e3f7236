// Package gpu runs the forward's operations as GPU kernels. A vendor's package supplies only the [Driver].
package gpu

import (
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/models"
)

// An Address is a place in device memory.
type Address = uint64

// A Driver is one stream on one GPU, which loads each [Module] when it is first needed. Work runs in the order that it is queued.
type Driver interface {
	// Bind makes the GPU current on the calling thread. Every other call comes after it, on that same thread.
	Bind() error

	Alloc(size int64) (Address, error)
	Free(Address) error
	// Pin returns page-locked host memory, which lasts until Close.
	Pin(size int) ([]byte, error)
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
	Kernel              string
	Module              Module
	GridX, GridY, GridZ int
	Threads             int
	Shared              int    // bytes, besides those that the kernel declares
	Args                []byte // the kernel's one parameter, a struct
	// Overlap lets the kernel start before the one before it has finished, where the GPU can do that.
	Overlap bool
	// EndsFirst keeps the next kernel from overlapping this one.
	EndsFirst bool
	// Tiled marks a kernel of a program that wants much shared memory, where others want the same chip area as cache.
	Tiled bool
}

// NewDevice makes a device of a GPU. open is called once for each session.
func NewDevice(info devices.Info, level Level, open func() (Driver, error)) devices.Device {
	// A piece of a prompt has enough tiles of tokens to fill a large GPU on a matrix with few rows.
	batch := map[Level]int{Portable: 256, TensorCores: 2048, WarpGroups: 4096}[level]
	return &forward.Device{
		About: info,
		Traits: op.Traits{
			Ops: supportedOps(), Types: quant.All(), Planes: true, TypedShare: typedShare,
			MaxRecur: models.DeltaNet{KeySize: maxRecurHead, ValueSize: maxRecurHead, Taps: maxTaps},
			MaxBatch: batch, RoundsBatches: true, Scratch: scratchSize,
			CacheElement: 2, CandidateRows: block / warp * teamRows, Multiple: chunk,
			MaxHeadSize: maxHeadSize, SweepBytes: 2 << 30, AttentionScratch: attentionScratch,
		},
		NewMachine: func() (op.Machine, error) {
			driver, err := open()
			return &machine{driver: driver, level: level}, err
		},
	}
}
