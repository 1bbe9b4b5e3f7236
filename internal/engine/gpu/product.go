package gpu

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/internal/engine/op"
)

const (
	panelBytes = 128 // of each row, in one stage

	// fullGrid is enough blocks to fill a large GPU. Like [wantedThreads], it does not depend on the card.
	fullGrid      = 132
	mostParts     = 8
	mostSplitSums = fullGrid * 128 * wide
)

type groupArgs struct {
	choices, members Address
	tokens, active   int32
}

type productArgs struct {
	x                              Address
	matrices                       [3]Address
	members, choices, out, rounded Address
	expertStride                   uint64
	starts                         [2]int32
	rows, chunks, tokens, sharing  int32
	gates, adds                    int32
}

var groupKernel = entry[groupArgs]{name: "group", threads: block}

// A tiling is one size of the product's kernel.
type tiling struct {
	tokens, rows, stages int
	needs                Level
}

// The rows of a tile. Narrow tiles spread a matrix with few rows over more of the GPU, but read the input more often.
const (
	narrow = 64
	wide   = 128
)

// tilings go up by tokens. All but the last keep under 99 KB, so that two fit on a multiprocessor of a large GPU and
// one on any.
func tilings() []tiling {
	return []tiling{
		{16, wide, 5, Portable}, {16, narrow, 9, TensorCores}, {32, wide, 4, Portable}, {32, narrow, 8, TensorCores},
		{64, wide, 4, Portable}, {64, narrow, 6, TensorCores}, {128, wide, 3, TensorCores}, {256, wide, 4, WarpGroups},
	}
}

func (t tiling) entry(level Level) entry[productArgs] {
	if level == Portable {
		t.stages = portableStages
	}
	return entry[productArgs]{
		name: fmt.Sprintf("product_%dx%d", t.tokens, t.rows), threads: 2 * t.rows, shared: t.stages * (t.rows + t.tokens) * panelBytes, needs: t.needs,
	}
}

func productOperator() operator {
	o := operator{file: "product", kernels: []Kernel{groupKernel.kernel()}}
	for _, t := range tilings() {
		k := t.entry(t.needs).kernel()
		o.kernels = append(o.kernels, k)
		o.instances += fmt.Sprintf("#if TENSOR_CORES + WARP_GROUPS >= %d\nKERNEL(%d, RESIDENT_TILES(%d)) %s(ProductArgs a) { multiply_batch<Shape<%[3]d, %[5]d, %[6]d>>(a); }\n#endif\n",
			t.needs, k.Threads, t.tokens, k.Name, t.rows, t.stages)
	}
	return o
}

// tilingFor returns the smallest tile that holds the tokens, or else the largest that leaves enough blocks. It has the
// preferred number of rows if there is such a tile.
func (m *machine) tilingFor(tokens, rows, preferred int) (best tiling) {
	for _, t := range tilings() {
		isTooLarge := t.needs == WarpGroups && ceilDiv(tokens, t.tokens)*ceilDiv(rows, t.rows) < fullGrid*9/10
		if t.needs <= m.level && !isTooLarge && (t.rows == wide && best.tokens < tokens || t.rows == preferred && t.tokens == best.tokens) {
			best = t
		}
	}
	return best
}

func (m *machine) productOf(in op.Input, rows int, out op.Span) productArgs {
	return productArgs{
		x: m.roundedAt(in), out: m.address(out), starts: [2]int32{int32(rows), int32(rows)},
		rows: int32(rows), chunks: int32(in.Width / chunk), tokens: int32(in.Batch), sharing: 1,
	}
}

func (m *machine) dense(t tiling, args productArgs, parts int) []Launch {
	return t.entry(m.level).launch3(ceilDiv(int(args.tokens), t.tokens), ceilDiv(int(args.rows), t.rows), parts, args)
}

// routed sizes the grid for experts that are several times as popular as the mean. Blocks of a busier one go round again.
func (m *machine) routed(args productArgs, choices op.Span, experts, active int) []Launch {
	tokens, members := int(args.tokens), m.address(m.scratch.members)
	mean := ceilDiv(tokens*active, experts)
	t := m.tilingFor(min(mean*3/2, tokens, 128), int(args.rows), wide)
	args.members = members
	launches := t.entry(m.level).launch3(ceilDiv(min(3*mean, tokens), t.tokens), ceilDiv(int(args.rows), t.rows), experts, args)
	return append(groupKernel.launch(experts, 1, groupArgs{m.address(choices), members, int32(tokens), int32(active)}), launches...)
}

// batchProject splits the width among several blocks where the rows alone would leave much of the GPU idle.
func (m *machine) batchProject(o op.Project, single projectArgs) []Launch {
	rows, adds := op.TotalRows(o.Weights), !o.In.Norm.IsSet()
	args, t := m.productOf(o.In, rows, o.Out), m.tilingFor(o.In.Batch, rows, narrow)
	args.matrices, args.starts = single.matrices, single.starts
	const leastPanels = 4
	blocks := ceilDiv(o.In.Batch, t.tokens) * ceilDiv(rows, t.rows)
	parts := min(fullGrid*wide/t.rows/blocks, o.In.Width/chunk*chunkBytes/panelBytes/leastPanels, mostParts)
	if parts <= 1 || blocks > fullGrid/2 {
		args.adds = flag(adds)
		return append(m.round(o.In, 1), m.dense(t, args, 1)...)
	}
	args.out = m.address(m.scratch.parts)
	return slices.Concat(m.round(o.In, 1), m.dense(t, args, parts), m.settle(o.Out, rows, o.In.Batch, parts, adds))
}

func (m *machine) batchGate(o op.Gate, single gateArgs) []Launch {
	rows, launches := o.Gates[0].Rows, m.round(o.In, 1)
	args := m.productOf(o.In, 2*rows, o.Out)
	args.matrices[0], args.matrices[1], args.expertStride = single.gates, single.ups, single.expertStride
	args.gates, args.choices, args.sharing = 1, single.choices, int32(o.Active)
	args.rounded = m.alsoRounded(o.Out, rows, o.In.Batch)
	if o.Choices.IsSet() {
		return append(launches, m.routed(args, o.Choices, len(o.Gates), o.Active)...)
	}
	return append(launches, m.dense(m.tilingFor(o.In.Batch, 2*rows, wide), args, 1)...)
}

// batchMix keeps each choice's product apart, so that a token's are added in a fixed order.
func (m *machine) batchMix(o op.Mix, single mixArgs) []Launch {
	rows := o.Downs[0].Rows
	args := m.productOf(o.In, rows, m.scratch.parts)
	args.matrices[0], args.expertStride = single.downs, single.expertStride
	return slices.Concat(m.round(o.In, o.Active), m.routed(args, o.Choices, len(o.Downs), o.Active), m.settle(o.Out, rows, o.In.Batch, o.Active, true))
}

func (m *machine) batchHead(o op.Head, single headArgs) []Launch {
	rows := o.Weights.Rows
	args := m.productOf(o.In, rows, o.Logits)
	args.matrices[0] = single.weights
	product := m.dense(m.tilingFor(o.In.Batch, rows, wide), args, 1)
	return slices.Concat(m.round(o.In, 1), product, rankKernel.launch(ceilDiv(rows, block*rankDepth), o.In.Batch, single))
}
