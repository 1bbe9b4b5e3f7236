package contract

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/sys/mapped"
)

const (
	guardBytes = 4 * op.Alignment
	exact      = 0
	// singleTolerance allows for float32 sums of up to some 15,000 terms.
	singleTolerance = 5e-5
	// halfTolerance allows for keys and values that are rounded to 11 bits.
	halfTolerance = 5e-3
	// promptTolerance allows for queries, the softmax and many more of the keys that keep 11 bits on tensor cores. In
	// float64, that rounding alone gives errors of 1e-2.
	promptTolerance = 3e-2
	// tensorTolerance is for products of inputs that the reference has rounded too. A tensor core truncates its sums.
	tensorTolerance = 3e-4
	// tieTolerance allows for a few inputs that a norm in float32 takes to the other side of a tie of that rounding.
	tieTolerance = 5e-3
)

// A trial is the memory of one case. Its first device error sticks, so that cases need not check each call.
type trial struct {
	machine op.Machine
	traits  op.Traits
	random  *rand.Rand
	typing
	blocks  map[quant.Type][]byte // to make matrices of
	buffers []*buffer
	between func() // runs before the second run, if set
	err     error
}

// A buffer is an argument between guard bands. Unless something is expected of it, it must stay as it is.
type buffer struct {
	op.Span
	whole   op.Span
	initial []byte // of the whole

	name      string
	decode    func([]byte) []float64
	want      []float64 // NaN where the buffer must still hold NaN
	tolerance float64
	free      bool // scratch: anything may be left in it
}

func (t *trial) check(err error) { t.err = cmp.Or(t.err, err) }

// nans returns bytes that are NaN in every floating-point format.
func nans(size int) []byte { return bytes.Repeat([]byte{0xff}, size) }

func (t *trial) buffer(contents []byte) *buffer {
	b := &buffer{name: "an input", initial: slices.Concat(nans(guardBytes), contents, nans(guardBytes))}
	var err error
	if b.whole, err = t.machine.Alloc(int64(len(b.initial))); err != nil {
		t.check(err)
		b.whole.Size = int64(len(b.initial))
	}
	b.Span = b.whole.Slice(guardBytes, int64(len(contents)))
	t.buffers = append(t.buffers, b)
	return b
}

func (b *buffer) expect(name string, decode func([]byte) []float64, want []float64, tolerance float64) op.Span {
	b.name, b.decode, b.want, b.tolerance = name, decode, want, tolerance
	return b.Span
}

// output returns memory that the kernel must fill with want.
func (t *trial) output(name string, want []float64, tolerance float64) op.Span {
	return t.buffer(nans(len(want)*op.Word)).expect(name, widen[float32], want, tolerance)
}

func (t *trial) scratch(size int64) op.Span {
	b := t.buffer(make([]byte, size))
	b.name, b.free = "the scratch", true
	return b.Span
}

func (t *trial) floats(count int, deviation float64) (*buffer, []float64) {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(t.random.NormFloat64() * deviation)
	}
	return t.buffer(mapped.Bytes(values)), widen[float32](mapped.Bytes(values))
}

func (t *trial) given(values []float32) (op.Span, []float64) {
	return t.buffer(mapped.Bytes(values)).Span, widen[float32](mapped.Bytes(values))
}

func (t *trial) weights(rows, width int, deviation float64) (op.Matrix, []float64) {
	count := rows * width
	data := make([]byte, count*bf16.Size)
	for i := range count {
		bf16.Put(data, i, float32(t.random.NormFloat64()*deviation))
	}
	return op.Matrix{Span: t.buffer(data).Span, Rows: rows, Width: width}, widen16(bf16.Float)(data)
}

func (t *trial) integers(values ...int32) *buffer { return t.buffer(mapped.Bytes(values)) }

func widen[T float32 | int32](data []byte) []float64 {
	narrow := mapped.As[T](data)
	values := make([]float64, len(narrow))
	for i, value := range narrow {
		values[i] = float64(value)
	}
	return values
}

func widen16(convert func(uint16) float32) func([]byte) []float64 {
	return func(data []byte) []float64 {
		values := make([]float64, len(data)/2)
		for i, bits := range mapped.As[uint16](data) {
			values[i] = float64(convert(bits))
		}
		return values
	}
}

// judge runs ops twice, and returns the largest error and what failed, if anything did.
func (t *trial) judge(ops []op.Op) (worst float64, failure string) {
	if t.err != nil {
		return 0, ""
	}
	t.machine.Lend(t.scratch(t.traits.Scratch(ops)))
	program, err := t.machine.Compile(ops)
	t.check(err)
	if err != nil {
		return 0, ""
	}
	graph, err := program.Capture()
	t.check(err)
	if err != nil {
		return 0, ""
	}
	defer graph.Close()

	first := t.run(program.Launch, true)
	for i, b := range t.buffers {
		size, problem := b.judge(first[i])
		worst = max(worst, size)
		if problem != "" && failure == "" {
			failure = b.name + ": " + problem
		}
	}
	if t.between != nil {
		t.between()
	}
	for i, second := range t.run(graph.Replay, false) {
		if b := t.buffers[i]; failure == "" && b.want != nil && !bytes.Equal(first[i], second) {
			failure = b.name + ": two runs gave different bits"
		}
	}
	return worst, failure
}

// run returns every buffer afterwards. Scratch is set only before the first run, as it is in a session.
func (t *trial) run(launch func() error, isFirst bool) [][]byte {
	for _, b := range t.buffers {
		if isFirst || !b.free {
			t.check(t.machine.Write(b.whole, b.initial))
		}
	}
	t.check(launch())
	after := make([][]byte, len(t.buffers))
	for i, b := range t.buffers {
		after[i] = make([]byte, len(b.initial))
		t.check(t.machine.Read(after[i], b.whole))
	}
	return after
}

func (b *buffer) judge(whole []byte) (worst float64, failure string) {
	end := len(whole) - guardBytes
	switch {
	case !bytes.Equal(whole[:guardBytes], nans(guardBytes)) || !bytes.Equal(whole[end:], nans(guardBytes)):
		return 0, "a guard band was overwritten"
	case b.want == nil && !b.free && !bytes.Equal(whole, b.initial):
		return 0, "it was overwritten"
	case b.want == nil:
		return 0, ""
	}
	var squares, count float64
	for i, got := range b.decode(whole[guardBytes:end]) {
		want := b.want[i]
		if isFinite(got) != isFinite(want) {
			return 0, fmt.Sprintf("value %d is %g, not %g", i, got, want)
		}
		if isFinite(want) {
			worst, squares, count = max(worst, math.Abs(got-want)), squares+want*want, count+1
		}
	}
	if squares > 0 {
		worst /= math.Sqrt(squares / count)
	}
	if worst > b.tolerance {
		return worst, fmt.Sprintf("error %.1e is over the limit of %.0e", worst, b.tolerance)
	}
	return worst, ""
}

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }
