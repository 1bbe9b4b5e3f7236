package gpu

import (
	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/op"
)

type lookUpArgs struct {
	table, tokens, out Address
	rows, groups       int32
}

type widenArgs struct {
	weights, out             Address
	weightsStride, outStride uint64
	groups                   uint32
}

var (
	lookUpKernel = entry[lookUpArgs]{name: "look_up", threads: block}
	widenKernel  = entry[widenArgs]{name: "widen", threads: block}
)

// lookUp is [op.Embed] for a table of any type.
func (m *machine) lookUp(o op.Embed) []Launch {
	groups := groupsOf(o.Table)
	args := lookUpArgs{m.address(o.Table.Span), m.address(o.Tokens), m.address(o.Out), int32(o.Table.Rows), int32(groups)}
	return lookUpKernel.forType(o.Table.Type).launch(o.Batch, ceilDiv(groups, block), args)
}

// widenedSize returns the scratch that [machine.widen] needs for the matrices.
func (p product) widenedSize() (size int) {
	for _, role := range p.roles {
		size += len(role) * role[0].Rows * role[0].Width * bf16.Size
	}
	return size
}

// widen makes p a product that the kernels for BF16 can do, and returns what must be launched before them.
func (m *machine) widen(p *product) (launches []Launch, err error) {
	if p.in.Damper.Logits.IsSet() {
		launches = m.prepareInto(preparedArgs{floats: m.address(m.scratch.damped), width: int32(p.in.Width)}, p.in, p.vectors)
		p.in = op.Input{X: m.scratch.damped, Width: p.in.Width, Batch: p.in.Batch}
	}
	if p.hasPlainWeights() {
		return launches, nil
	}
	var offset int64
	roles := make([][]op.Matrix, len(p.roles))
	for i, role := range p.roles {
		stride, err := m.expertStride(role)
		if err != nil {
			return nil, err
		}
		first := role[0]
		size, groups := int64(first.Rows*first.Width*bf16.Size), first.Rows*groupsOf(first)
		args := widenArgs{m.address(first.Span), m.address(m.scratch.widened) + Address(offset), stride * chunkBytes, uint64(size), uint32(groups)}
		launches = append(launches, widenKernel.forType(first.Type).launch(ceilDiv(groups, block), len(role), args)...)
		for range role {
			roles[i] = append(roles[i], op.Matrix{Span: m.scratch.widened.Slice(offset, size), Rows: first.Rows, Width: first.Width})
			offset += size
		}
	}
	if p.sideBySide { // they now lie one after another, so they are one matrix
		rows := int(offset) / (p.in.Width * bf16.Size)
		roles = [][]op.Matrix{{{Span: m.scratch.widened.Slice(0, offset), Rows: rows, Width: p.in.Width}}}
	}
	p.roles = roles
	launches[len(launches)-1].EndsFirst = true // a product reads its weights before it waits
	return launches, nil
}
