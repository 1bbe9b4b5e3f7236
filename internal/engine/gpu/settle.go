package gpu

import (
	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/op"
)

type settleArgs struct {
	x, parts, norm, rounded           Address
	eps                               float32
	width, partCount, keeps, wideNorm int32
}

var settleKernel = entry[settleArgs]{name: "settle", threads: settleBlock}

func settleOperator() operator {
	return operator{file: "settle", kernels: []Kernel{settleKernel.kernel()}}
}

// launchSettle gives a thread four values, so that a few tokens are soon done. Many get more done in smaller blocks.
func launchSettle(tokens int, args settleArgs) []Launch {
	most := settleBlock
	if tokens > fullGrid {
		most = block
	}
	launches := settleKernel.launch(tokens, 1, args)
	launches[0].Threads = min(ceilDiv(int(args.width), 4*warp)*warp, most)
	return launches
}

// A relay is what one operation of a batch knows of its neighbours while it is compiled. A product needs its input
// in BF16, and whoever writes that input can round it on the way, which saves a kernel.
type relay struct {
	ready  op.Input // is in the scratch, rounded
	wanted op.Input // by the next operation
	left   op.Input // is what this operation leaves ready
	later  []op.Op
}

// pass moves on to the first of ops.
func (r *relay) pass(ops []op.Op) {
	*r = relay{ready: r.left, later: ops[1:]}
	if _, onlyChooses := ops[0].(op.Route); onlyChooses {
		r.left = r.ready
	}
	if len(ops) > 1 {
		if next, _ := productOf(ops[1]); next.in.Batch > 1 && !next.isTyped() && !next.in.Damper.Logits.IsSet() {
			r.wanted = next.in
		}
	}
}

// batchedInput returns the input of a product of several tokens, and how many vectors each token has in it.
func batchedInput(o op.Op) (in op.Input, vectors int) {
	p, _ := productOf(o)
	if p.in.Batch <= 1 {
		return op.Input{}, 0
	}
	return p.in, p.vectors
}

// roundedAt returns where an input lies once it is rounded. A gate reads one with a norm while it writes one without.
func (m *machine) roundedAt(in op.Input) Address {
	if in.Norm.IsSet() {
		return m.address(m.scratch.normed)
	}
	return m.address(m.scratch.plain)
}

func (m *machine) rounding(in op.Input) settleArgs {
	return settleArgs{
		x: m.address(in.X), norm: m.address(in.Norm.Span), rounded: m.roundedAt(in), eps: in.Eps,
		width: int32(in.Width), keeps: 1, wideNorm: flag(in.Norm.Size > int64(in.Width*bf16.Size)),
	}
}

// round returns what must be launched before a product can read in.
func (m *machine) round(in op.Input, vectors int) []Launch {
	if in.Norm.IsSet() {
		m.relay.left = in // a product that reads the residual stream does not change it
	}
	if m.relay.ready == in {
		return nil
	}
	return launchSettle(in.Batch*vectors, m.rounding(in))
}

// alsoRounded returns where an operation should also write out as BF16, or null if the next has no use for that.
func (m *machine) alsoRounded(out op.Span, width, batch int) Address {
	wanted := m.relay.wanted
	if wanted.X != out || wanted.Width != width || wanted.Batch != batch || wanted.Norm.IsSet() {
		return 0
	}
	m.relay.left = wanted
	return m.roundedAt(wanted)
}

// settle adds up the parts that a product left in the scratch.
func (m *machine) settle(out op.Span, width, batch, parts int, adds bool) []Launch {
	args := settleArgs{x: m.address(out), width: int32(width)}
	if wanted := m.relay.wanted; wanted.X == out && wanted.Width == width && wanted.Batch == batch && wanted.Norm.IsSet() {
		args, m.relay.left = m.rounding(wanted), wanted
	}
	args.parts, args.partCount, args.keeps = m.address(m.scratch.parts), int32(parts), flag(adds)
	return launchSettle(batch, args)
}
