package cpu

import (
	"errors"
	"runtime/debug"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/capbench/capbench/devices/cpu/internal/simd"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/mapped"
)

var errClosed = errors.New("the session is closed")

// machine is an [op.Machine] whose work is done by the time it has been queued.
type machine struct {
	kernels simd.Kernels
	threads int
	pool    *pool
	blocks  [][]byte
	owned   [][]byte
	normed  []float32      // the input of the operation that is running, after its norm
	rounded []simd.Rounded // the same, for quantised weights
}

func newMachine(kernels simd.Kernels, threads int) *machine {
	return &machine{kernels: kernels, threads: threads, pool: newPool(threads, kernels.Pause)}
}

// Alloc bypasses Go's heap, so that the collector's pacing ignores weights and the KV cache.
func (m *machine) Alloc(size int64) (op.Span, error) {
	memory, err := unix.Mmap(-1, 0, int(max(size, 1)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return op.Span{}, problem.BadInput("cannot allocate %d MB (%w): free some memory, or choose a smaller model", size/1e6, err)
	}
	preferHugePages(memory)
	m.owned = append(m.owned, memory)
	return m.adopt(memory[:size]), nil
}

func (m *machine) adopt(memory []byte) op.Span {
	m.blocks = append(m.blocks, memory)
	return op.Span{Block: len(m.blocks), Size: int64(len(memory))}
}

// bytes returns nil for a span that is not set.
func (m *machine) bytes(span op.Span) []byte {
	if !span.IsSet() {
		return nil
	}
	return slices.Clip(m.blocks[span.Block-1][span.Offset:][:span.Size])
}

func (m *machine) floats(span op.Span) []float32 { return mapped.As[float32](m.bytes(span)) }

func (m *machine) Write(dst op.Span, src []byte) error {
	if m.pool == nil {
		return errClosed
	}
	copy(m.bytes(dst)[:len(src)], src)
	return nil
}

func (m *machine) Zero(dst op.Span) error {
	if m.pool == nil {
		return errClosed
	}
	clear(m.bytes(dst))
	return nil
}

func (m *machine) Read(dst []byte, src op.Span) error {
	if m.pool == nil {
		return errClosed
	}
	copy(dst, m.bytes(src)[:len(dst)])
	return nil
}

func (m *machine) Pin(size int) ([]byte, error) { return make([]byte, size), nil }

// Lend does nothing, as each worker has scratch of its own.
func (m *machine) Lend(op.Span) {}

func (m *machine) run(phases []phase) error {
	if m.pool == nil {
		return errClosed
	}
	m.pool.run(phases)
	return nil
}

func (m *machine) MemoryInUse() (int64, error) {
	debug.FreeOSMemory() // garbage that awaits collection is not a leak
	return residentBytes()
}

func (m *machine) Close() error {
	if m.pool == nil {
		return nil
	}
	m.pool.close()
	m.pool = nil
	var errs []error
	for _, memory := range m.owned {
		errs = append(errs, unix.Munmap(memory))
	}
	return errors.Join(errs...)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// RunsAtOnce tells the forward that the processor is busy for as long as a launch takes.
func (*machine) RunsAtOnce() {}
