package gpu

import (
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
)

const (
	runValues   = 16 // of an input, that share a scale
	groupValues = 32 // of a quantised type, that one thread takes
)

type preparedArgs struct {
	floats, integers, runs Address
	plane                  uint32
}

type prepareArgs struct {
	x, norm, damper                          Address
	out                                      preparedArgs
	eps                                      float32
	chunks, floatNorm                        int32
	damperStride, damperRun, damperRunStride int32
}

var prepareKernel = entry[prepareArgs]{name: "prepare_input", threads: block}

func prepareOperator() operator {
	return operator{file: "prepare", kernels: []Kernel{prepareKernel.kernel()}}
}

// roundedSize returns the room that so many values take as integers, with their runs' scales and sums.
func roundedSize(values int) int { return 2*values + values/runValues*2*op.Word }

// prepare returns where a typed product finds so many vectors for each token, and what must be launched to put them there.
func (m *machine) prepare(in op.Input, vectors int) (preparedArgs, []Launch) {
	out, values := preparedArgs{floats: m.address(m.scratch.prepared)}, in.Batch*vectors*in.Width
	if in.Width%groupValues == 0 {
		out.integers = m.address(m.scratch.integers)
		out.runs, out.plane = out.integers+Address(2*values), uint32(values/groupValues)
	}
	if in.Norm.IsSet() {
		m.relay.leftPrepared = in // a product that reads the residual stream does not change it
	}
	if m.relay.prepared == in {
		return out, nil
	}
	return out, m.prepareInto(out, in, vectors)
}

func (m *machine) prepareInto(out preparedArgs, in op.Input, vectors int) []Launch {
	return prepareKernel.launch(in.Batch*vectors, ceilDiv(in.Width/chunk, block), prepareArgs{
		x: m.address(in.X), norm: m.address(in.Norm.Span), damper: m.address(in.Damper.Logits), out: out,
		eps: in.Eps, chunks: int32(in.Width / chunk), floatNorm: flag(in.Norm.Type == quant.F32),
		damperStride: int32(in.Damper.Stride), damperRun: int32(in.Damper.Run), damperRunStride: int32(in.Damper.RunStride),
	})
}
