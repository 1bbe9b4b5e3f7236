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
	in                                          preparedArgs
	next                                        preparerArgs
	matrices                                    [4]Address
	choices, out, unrounded, candidates         Address
	expertStride                                uint64
	rows                                        [4]int32
	firstBlocks                                 [3]int32
	groups, tiles, outStride, active, teamShift int32
	finish                                      finish
	followsRoute, earlyTurns                    int32
	eps                                         float32
}

var typedKernel = entry[typedArgs]{name: "multiply", threads: block}

const (
	// typedThreads is to a typed product what [wantedThreads] is to one of BF16. Each thread has more to decode, and fewer fit.
	typedThreads = 64 << 10
	// typedWave is the blocks that a large GPU runs at once. Up to [maxTiles], a product is dealt out among so many.
	typedWave = 2 * fullGrid
	// maxTiles leaves a thread for each of a block's rows.
	maxTiles = warp / teamRows
	// mostEarlyTurns bounds what a thread asks for before its input is ready.
	mostEarlyTurns = 2
)

// groupsOf returns the number of groups in each of a matrix's rows.
func groupsOf(matrix op.Matrix) int {
	if matrix.Type.Quantised() {
		return matrix.Width / groupValues
	}
	return matrix.Width / chunk
}

func (m *machine) typed(o op.Op, p product) (launches []Launch, err error) {
	args := typedArgs{active: int32(p.active), outStride: int32(p.roles[0][0].Rows), eps: p.in.Eps}
	args.in, launches = m.prepare(p.in, p.vectors)
	var out op.Span // is set for a launch that completes it
	add := func(finish finish, roles ...[]op.Matrix) {
		args.finish = finish
		stride, uneven := m.expertStride(roles...)
		args.expertStride = stride * chunkBytes
		if uneven != nil {
			err = uneven
		}
		launches = append(launches, m.multiply(args, out, p.in.Batch, roles)...)
	}
	switch o := o.(type) {
	case op.Project:
		args.out, args.outStride = m.address(o.Out), int32(op.TotalRows(o.Weights))
		finish := finishAdd
		if o.In.Norm.IsSet() {
			finish = finishStore
		} else if len(o.Weights) == 1 {
			out = o.Out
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
			out = o.Out
			add(finishGate, o.Gates, o.Ups)
			break
		}
		add(finishStore, o.Gates)
		out = o.Out
		add(finishGateStored, o.Ups)
	case op.Mix:
		args.out, args.choices = m.address(o.Out), m.address(o.Choices)
		out = o.Out
		add(finishMix, o.Downs)
	case op.Head:
		args.out, args.unrounded, args.candidates = m.address(o.Logits), m.address(o.Unrounded), m.address(o.Candidates)
		add(finishHead, p.roles[0])
	}
	return launches, err
}

// multiply completes the arguments for matrices of one type. The teams do not depend on the number of tokens, so
// neither does the order of any sum.
func (m *machine) multiply(args typedArgs, out op.Span, tokens int, roles [][]op.Matrix) []Launch {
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
	largest := min(threads, groups)
	if args.finish == finishHead { // a warp of the ending makes one candidate
		largest = warp
	} else if out.IsSet() { // a block needs a whole run to prepare it
		largest = min(largest, threads*teamRows/runValues)
		args.next = m.alsoPrepared(out, vectors, first.Rows)
	}
	team := warp
	for team < largest && ceilDiv(allRows, teamRows)*team < typedThreads {
		team *= 2
	}
	args.teamShift = log2(team)
	blocks := args.dealOut(threads/team*teamRows, vectors)
	if vectors*blocks <= typedWave { // all of them may start while the kernel before still runs
		args.earlyTurns = int32(min(ceilDiv(groups, team), mostEarlyTurns))
	}
	args.followsRoute = flag(m.routing)
	m.routing = false
	return typedKernel.forType(first.Type).launch(vectors, blocks, args)
}

// dealOut shares the matrices' tiles among blocks, and returns how many of those each vector needs.
func (args *typedArgs) dealOut(tileRows, vectors int) (blocks int) {
	tiles := 0
	for _, rows := range args.rows {
		tiles += vectors * ceilDiv(int(rows), tileRows)
	}
	args.tiles = int32(min(ceilDiv(tiles, typedWave), maxTiles))
	for i, rows := range args.rows {
		if i > 0 {
			args.firstBlocks[i-1] = int32(blocks)
		}
		blocks += ceilDiv(int(rows), int(args.tiles)*tileRows)
	}
	return blocks
}
