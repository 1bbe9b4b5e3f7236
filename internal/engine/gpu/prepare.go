package gpu

import (
	"maps"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
)

const (
	runValues   = 16 // of an input, that share a scale
	groupValues = 32 // of a quantised type, that one thread takes
)

type preparedArgs struct {
	floats, integers, runs, squares Address
	plane                           uint32
	width                           int32
}

type preparerArgs struct {
	to                                                  preparedArgs
	norm, damper                                        Address
	floatNorm, damperStride, damperRun, damperRunStride int32
}

type prepareArgs struct {
	x   Address
	out preparerArgs
}

var prepareKernel = entry[prepareArgs]{name: "prepare_input", threads: block}

func prepareOperator() operator {
	return operator{file: "prepare", kernels: []Kernel{prepareKernel.kernel()}}
}

// preparedSize returns the room for so many vectors: floats, 16-bit integers, and three numbers for each run.
func preparedSize(vectors, width int) int {
	return vectors * (width*(op.Word+2) + ceilDiv(width, runValues)*3*op.Word)
}

// preparedAt returns where an input lies once it is prepared.
func (m *machine) preparedAt(in op.Input, vectors int) preparedArgs {
	values := in.Batch * vectors * in.Width
	at := preparedArgs{floats: m.address(*m.scratch.preparedFor(in.X)), width: int32(in.Width)}
	next := at.floats + Address(values*op.Word)
	if in.Width%groupValues == 0 {
		at.integers, at.plane = next, uint32(values/groupValues)
		at.runs = at.integers + Address(2*values)
		next = at.runs + Address(values/runValues*2*op.Word)
	}
	if in.Norm.IsSet() {
		at.squares = next
	}
	return at
}

func (m *machine) preparer(in op.Input, to preparedArgs) preparerArgs {
	return preparerArgs{
		to: to, norm: m.address(in.Norm.Span), floatNorm: flag(in.Norm.Type == quant.F32), damper: m.address(in.Damper.Logits),
		damperStride: int32(in.Damper.Stride), damperRun: int32(in.Damper.Run), damperRunStride: int32(in.Damper.RunStride),
	}
}

// prepare returns where a typed product finds so many vectors for each token, and what must be launched to put them there.
func (m *machine) prepare(in op.Input, vectors int) (preparedArgs, []Launch) {
	at := m.preparedAt(in, vectors)
	if m.prepared[startOf(in.X)] == in {
		return at, nil
	}
	m.prepared[startOf(in.X)] = in
	return at, m.prepareInto(at, in, vectors)
}

func (m *machine) prepareInto(to preparedArgs, in op.Input, vectors int) []Launch {
	return prepareKernel.launch(in.Batch*vectors, ceilDiv(in.Width, block), prepareArgs{m.address(in.X), m.preparer(in, to)})
}

// alsoPrepared returns how an operation that writes so many vectors to out should also prepare them, which saves a
// later product a kernel. It is zero if none has a use for that.
func (m *machine) alsoPrepared(out op.Span, vectors, width int) preparerArgs {
	for _, o := range m.relay.later {
		p, isProduct := productOf(o)
		if isProduct && p.in.X == out && p.isTyped() && p.in.Batch*p.vectors == vectors && p.in.Width == width {
			m.prepared[startOf(out)] = p.in
			return m.preparer(p.in, m.preparedAt(p.in, p.vectors))
		}
		if mayWrite(o, out) {
			break
		}
	}
	return preparerArgs{}
}

// preparedInputs are those that the scratch holds at one point of a program, by where their values start.
type preparedInputs map[op.Span]op.Input

// pass forgets those that o makes stale.
func (p preparedInputs) pass(o op.Op) {
	maps.DeleteFunc(p, func(_ op.Span, in op.Input) bool { return mayWrite(o, in.X) || mayWrite(o, in.Damper.Logits) })
}

// mayWrite knows the operations that come between a product and the readers of its output. It suspects all others.
func mayWrite(o op.Op, span op.Span) bool {
	overlaps := func(out op.Span) bool {
		return out.Block == span.Block && out.Offset < span.Offset+span.Size && span.Offset < out.Offset+out.Size
	}
	switch o := o.(type) {
	case op.Project:
		return overlaps(o.Out)
	case op.Gate:
		return overlaps(o.Out)
	case op.Mix:
		return overlaps(o.Out)
	case op.Route:
		return overlaps(o.Choices)
	case op.Copy:
		return overlaps(o.Dst)
	case op.Head:
		return overlaps(o.Logits)
	}
	return true
}

// startOf names a buffer whatever part of it an operation uses.
func startOf(span op.Span) op.Span { return span.Slice(0, 0) }
