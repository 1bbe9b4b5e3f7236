package gpu

import (
	"errors"
	"slices"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
)

// A product takes one of three ways:
//
//   - BF16 weights have the kernels in linear.cu for one token, and those in product.cu for several.
//   - Any other has its type's kernel in typed.cu, which takes one token at a time and rounds next to nothing.
//   - With so many tokens that this would be slower, its matrices are widened to BF16 in scratch, for product.cu.

// typedShare is the most tokens that a matrix may meet, on average, before it is quicker to widen it.
const typedShare = 6

// A product is what [op.Project], [op.Gate], [op.Mix] and [op.Head] have in common.
type product struct {
	in         op.Input
	vectors    int           // in each token's input
	roles      [][]op.Matrix // each has one matrix, or one for each expert
	active     int           // experts that each token uses
	isHead     bool
	sideBySide bool // the roles' outputs are
}

func productOf(o op.Op) (p product, isProduct bool) {
	switch o := o.(type) {
	case op.Project:
		return product{in: o.In, vectors: 1, roles: slices.Collect(slices.Chunk(joined(o.Weights), 1)), active: 1, sideBySide: true}, true
	case op.Gate:
		return product{in: o.In, vectors: 1, roles: [][]op.Matrix{o.Gates, o.Ups}, active: o.Active}, true
	case op.Mix:
		return product{in: o.In, vectors: o.Active, roles: [][]op.Matrix{o.Downs}, active: o.Active}, true
	case op.Head:
		return product{in: o.In, vectors: 1, roles: [][]op.Matrix{{o.Weights}}, active: 1, isHead: true}, true
	}
	return product{}, false
}

// joined makes one of BF16 matrices that lie end to end, if there are more than a kernel for BF16 takes.
func joined(matrices []op.Matrix) []op.Matrix {
	if len(matrices) <= len(projectArgs{}.matrices) {
		return matrices
	}
	fewer := []op.Matrix{matrices[0]}
	for _, next := range matrices[1:] {
		last := &fewer[len(fewer)-1]
		if last.Type != quant.BF16 || next.Type != quant.BF16 || next.Block != last.Block || next.Offset != last.Offset+last.Size {
			fewer = append(fewer, next)
			continue
		}
		last.Size += next.Size
		last.Rows += next.Rows
	}
	return fewer
}

// hasPlainWeights reports whether the kernels for BF16 can read the matrices where they lie.
func (p product) hasPlainWeights() bool {
	for i, role := range p.roles {
		straddled := i < len(p.roles)-1 && role[0].Rows%teamRows != 0 && p.sideBySide
		if role[0].Type != quant.BF16 || straddled {
			return false
		}
	}
	return len(p.roles) <= len(projectArgs{}.matrices)
}

func (p product) isTyped() bool {
	switch {
	case p.in.Batch == 1:
		return !p.hasPlainWeights() || p.in.Norm.Type != quant.BF16 || p.in.Damper.Logits.IsSet()
	case p.hasPlainWeights():
		return false
	}
	return p.isHead || p.in.Batch*p.active <= typedShare*len(p.roles[0]) // a widened head would take too much memory
}

// scratch returns the bytes that the product needs for its input and its matrices, with its tokens or with fewer.
func (p product) scratch() (prepared, damped, widened int) {
	typed := p
	if !p.isTyped() {
		typed.in.Batch = min(p.in.Batch, typedShare*len(p.roles[0])/p.active)
	}
	if p.hasPlainWeights() {
		typed.in.Batch = 1
	}
	if typed.isTyped() {
		prepared = preparedSize(typed.in.Batch*p.vectors, p.in.Width)
	}
	if !p.isTyped() && p.in.Damper.Logits.IsSet() {
		damped = p.in.Batch * p.vectors * p.in.Width * op.Word
	}
	if !p.isTyped() && !p.hasPlainWeights() {
		widened = p.widenedSize()
	}
	return prepared, damped, widened
}

// launchesForProduct sends a product its way. plain gives the launches for one that has only BF16 weights.
func (m *machine) launchesForProduct(o op.Op, p product, plain func(*machine, op.Op) ([]Launch, error)) ([]Launch, error) {
	for _, role := range p.roles {
		if slices.ContainsFunc(role, func(expert op.Matrix) bool { return expert.Type != role[0].Type }) {
			return nil, errors.New("the experts' matrices are not all of one type")
		}
	}
	if p.isTyped() {
		return m.typed(o, p)
	}
	before, err := m.widen(&p)
	if err != nil {
		return nil, err
	}
	launches, err := plain(m, p.into(o))
	return append(before, launches...), err
}

// into returns o with the product's input and matrices.
func (p product) into(o op.Op) op.Op {
	switch o := o.(type) {
	case op.Project:
		o.In, o.Weights = p.in, slices.Concat(p.roles...)
		return o
	case op.Gate:
		o.In, o.Gates, o.Ups = p.in, p.roles[0], p.roles[1]
		return o
	case op.Mix:
		o.In, o.Downs = p.in, p.roles[0]
		return o
	}
	return o
}
