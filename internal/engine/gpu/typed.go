package gpu

import (
	"slices"

	"github.com/capbench/capbench/internal/engine/op"
)

// A finish is what a typed product does with its sums, as typed.cu lists them.
type finish int32

const (
	finishStore finish = iota
	finishAdd
	finishGate
	finishGateStored
	finishMix
	finishHead
)

type typedArgs struct {
	in                                   preparedArgs
	matrices                             [4]Address
	choices, out, unrounded, candidates  Address
	expertStride                         uint64
	rows                                 [4]int32
	groups, outStride, active, teamShift int32
	finish                               finish
	prefetches                           int32
}

var typedKernel = entry[typedArgs]{name: "multiply", threads: block}

// typedThreads is to a typed product what [wantedThreads] is to one of BF16. Each thread has more to decode, and fewer fit.
const typedThreads = 64 << 10

// groupsOf returns the number of groups in each of a matrix's rows.
func groupsOf(matrix op.Matrix) int {
	if matrix.Type.Quantised() {
		return matrix.Width / groupValues
	}
	return matrix.Width / chunk
}

func (m *machine) typed(o op.Op, p product) (launches []Launch, err error) {
	args := typedArgs{active: int32(p.active), outStride: int32(p.roles[0][0].Rows)}
	args.in, launches = m.prepare(p.in, p.vectors)
	add := func(finish finish, roles ...[]op.Matrix) {
		args.finish = finish
		stride, uneven := m.expertStride(roles...)
		if args.expertStride = stride * chunkBytes; uneven != nil {
			err = uneven
		}
		launches = append(launches, m.multiply(args, p.in.Batch, roles)...)
	}
	switch o := o.(type) {
	case op.Project:
		args.out, args.outStride = m.address(o.Out), int32(op.TotalRows(o.Weights))
		finish := finishAdd
		if o.In.Norm.IsSet() {
			finish = finishStore
		}
		for left := o.Weights; len(left) > 0; { // each launch takes a run of matrices that have one type
			count := 1
			for count < min(len(left), len(args.matrices)) && left[count].Type == left[0].Type {
				count++
			}
			add(finish, slices.Collect(slices.Chunk(left[:count], 1))...)
			args.out += Address(op.TotalRows(left[:count]) * op.Word)
			left = left[count:]
		}
	case op.Gate:
		args.out, args.choices = m.address(o.Out), m.address(o.Choices)
		if o.Gates[0].Type == o.Ups[0].Type {
			add(finishGate, o.Gates, o.Ups)
		} else {
			add(finishStore, o.Gates)
			add(finishGateStored, o.Ups)
		}
	case op.Mix:
		args.out, args.choices = m.address(o.Out), m.address(o.Choices)
		add(finishMix, o.Downs)
	case op.Head:
		args.out, args.unrounded, args.candidates = m.address(o.Logits), m.address(o.Unrounded), m.address(o.Candidates)
		add(finishHead, p.roles[0])
	}
	return launches, err
}

// multiply completes the arguments for matrices of one type. The teams do not depend on the number of tokens, so
// neither does the order of any sum.
func (m *machine) multiply(args typedArgs, tokens int, roles [][]op.Matrix) []Launch {
	first, allRows := roles[0][0], 0
	for i, role := range roles {
		args.matrices[i], args.rows[i] = m.address(role[0].Span), int32(role[0].Rows)
		allRows += role[0].Rows
	}
	groups, vectors, threads := groupsOf(first), tokens, block
	args.groups = int32(groups)
	if args.finish == finishMix {
		groups *= int(args.active)
	} else {
		allRows, vectors = allRows*int(args.active), tokens*int(args.active)
	}
	if args.finish == finishGate { // the two matrices share each block
		threads, args.rows[1] = block/2, 0
	}
	team := warp
	for args.finish != finishHead && team < min(threads, groups) && ceilDiv(allRows, teamRows)*team < typedThreads {
		team *= 2
	}
	args.teamShift = log2(team)
	blocks := 0
	for _, rows := range args.rows {
		blocks += ceilDiv(int(rows), threads/team*teamRows)
	}
	return typedKernel.forType(first.Type).launch(vectors, blocks, args)
}
