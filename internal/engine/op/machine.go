// Package op is the boundary between the forward and the processors that run it: a few fused operations on
// device memory, and the machine that launches them one by one or records them as a graph.
package op

import (
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/models"
)

// A Span is a range of a machine's memory. The zero Span stands for an optional argument that is left out.
type Span struct {
	Block        int // which allocation, from 1
	Offset, Size int64
}

// Unplaced is the block of memory that is laid out, but not allocated yet.
const Unplaced = -1

// Slice returns size bytes of s, from offset.
func (s Span) Slice(offset, size int64) Span {
	if offset < 0 || size < 0 || offset+size > s.Size {
		panic("kernel: slice out of range")
	}
	return Span{s.Block, s.Offset + offset, size}
}

// IsSet reports whether s refers to memory.
func (s Span) IsSet() bool { return s.Block != 0 }

// Alignment suits every load that a kernel makes.
const Alignment = 256

// Align rounds size up to a multiple of [Alignment].
func Align(size int64) int64 { return (size + Alignment - 1) &^ (Alignment - 1) }

// A Machine runs operations in the order that they are queued. Write, Zero and Read keep their place in that order.
type Machine interface {
	// Alloc returns zeroed memory that lasts until Close.
	Alloc(size int64) (Span, error)
	// Pin returns the host memory that is quickest to Read into. It lasts until Close.
	Pin(size int) ([]byte, error)
	// Load makes weights readable by operations, and returns a span for each.
	Load(tensors []*models.Tensor) ([]Span, error)
	Write(dst Span, src []byte) error
	Zero(dst Span) error
	// Read waits for all queued work.
	Read(dst []byte, src Span) error
	// Lend gives later programs the memory that [Traits.Scratch] asks for.
	Lend(scratch Span)
	// Compile fixes the arguments of ops. It allocates no device memory, and refuses what its kernels cannot do.
	Compile(ops []Op) (Program, error)
	MemoryInUse() (int64, error)
	Close() error
}

// A Program is a sequence of operations with their arguments.
type Program interface {
	// Launch queues each operation from the host.
	Launch() error
	// Capture records what Launch would queue, and runs none of it.
	Capture() (devices.Graph, error)
}

// Traits are what the forward must know of a machine in order to lay out its memory.
type Traits struct {
	// Ops and Types are all that the machine has kernels for. A model that needs another is refused.
	Ops   []Op
	Types []quant.Type

	MaxBatch      int // the most tokens in one operation
	CacheElement  int // bytes in each value of the KV cache: 4 for float32, 2 for IEEE half precision
	CandidateRows int // how many logits [Head] reduces to one candidate
	Multiple      int // matrix widths and the head size must be multiples of this
	MaxHeadSize   int
	// RoundsBatches says that a product of several tokens rounds its input to BF16, after the norm.
	RoundsBatches bool
	// TypedShare is an exception to that: other weights than BF16 round nothing while each matrix meets at most so many
	// tokens, on average, or in a [Head]. With more, the weights are rounded to BF16 too.
	TypedShare int
	// SweepBytes is a size of which the caches can hold only a small part.
	SweepBytes int64

	// MaxRecur is the largest [Recur]'s KeySize, ValueSize and Taps.
	MaxRecur models.DeltaNet
	// Planes says that operations want quantised matrices in planes, which Load sees to: see [quant.Type.Planes].
	Planes bool

	// AttentionScratch returns the size of [Attend.Scratch], for each request in a step.
	AttentionScratch func(heads, headSize int) int64
	// Scratch returns the memory that the machine needs of its own for ops, or for the same with fewer tokens.
	Scratch func(ops []Op) int64
}

// Runs reports whether the machine has a kernel for operations of o's type.
func (t Traits) Runs(o Op) bool {
	return slices.ContainsFunc(t.Ops, func(listed Op) bool { return Name(listed) == Name(o) })
}
