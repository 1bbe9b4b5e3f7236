package gpu

import (
	"fmt"
	"strings"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
)

// Joint has the kernels of Clef's joint schema head, which only a session that decides loads.
const Joint Module = "joint"

// consultValues is how many of a head's values a block of [op.Consult] makes.
const consultValues = 64

type placeArgs struct {
	x, bias, position, out Address
	width, gelu            int32
}

type normalizeArgs struct {
	x, norm, gain, bias, out Address
	normEps, eps             float32
	width, floatNorm, adds   int32
}

type poolArgs struct {
	x, position, ranges, out Address
	width, rows              int32
}

type consultArgs struct {
	queries, keys, values, ranges, out Address
	headSize, stride                   int32
}

type pairArgs struct {
	fields, options, owners, out Address
	width                        int32
}

type scoreArgs struct {
	lexical, question, global, pairs, activations, weight, bias, priorScale, jointScale, gate, logits Address

	hidden, width int32
}

var (
	placeKernel     = entry[placeArgs]{name: "place", threads: block, module: Joint}
	normalizeKernel = entry[normalizeArgs]{name: "layer_norm", threads: block, module: Joint}
	poolKernel      = entry[poolArgs]{name: "pool", threads: block, module: Joint}
	consultKernel   = entry[consultArgs]{name: "consult", threads: block, module: Joint}
	pairKernel      = entry[pairArgs]{name: "pair_up", threads: block, module: Joint}
	scoreKernel     = entry[scoreArgs]{name: "score", threads: block, module: Joint}
)

func jointOperators() []operator {
	return []operator{
		newOperator("joint", (*machine).place, placeKernel.kernel()),
		newOperator("joint", (*machine).normalize, normalizeKernel.kernel()),
		newOperator("joint", (*machine).pool, poolKernel.kernel()),
		newOperator("joint", (*machine).consult, consultKernel.kernel()),
		newOperator("joint", (*machine).pair, pairKernel.kernel()),
		newOperator("joint", (*machine).score, scoreKernel.kernel()),
	}
}

func jointKernels() (kernels []Kernel) {
	for _, o := range jointOperators() {
		kernels = append(kernels, o.kernels...)
	}
	return kernels
}

func jointSource() string {
	var source strings.Builder
	fmt.Fprintf(&source, "#define WARP %d\n#define BLOCK %d\n#define CONSULT_VALUES %d\n", warp, block, consultValues)
	fmt.Fprintf(&source, "#define MAX_SCALE %d\n#define LEAST_LENGTH %gf\n", op.MaxScale, op.LeastLength)
	include(&source, "platform", "numbers", "joint")
	return source.String()
}

func (m *machine) place(o op.Place) ([]Launch, error) {
	args := placeArgs{m.address(o.X), m.address(o.Bias), m.address(o.Position), m.address(o.Out), int32(o.Width), flag(o.GELU)}
	return placeKernel.launch(o.Batch, ceilDiv(o.Width, block), args), nil
}

func (m *machine) normalize(o op.Normalize) ([]Launch, error) {
	return normalizeKernel.launch(o.In.Batch, 1, normalizeArgs{
		x: m.address(o.In.X), norm: m.address(o.In.Norm.Span), gain: m.address(o.Gain), bias: m.address(o.Bias), out: m.address(o.Out),
		normEps: o.In.Eps, eps: o.Eps, width: int32(o.In.Width), floatNorm: flag(o.In.Norm.Type == quant.F32), adds: flag(o.Adds),
	}), nil
}

func (m *machine) pool(o op.Pool) ([]Launch, error) {
	args := poolArgs{m.address(o.X), m.address(o.Position), m.address(o.Ranges), m.address(o.Out), int32(o.Width), int32(o.Batch)}
	return poolKernel.launch(o.Count, ceilDiv(o.Width, block), args), nil
}

func (m *machine) consult(o op.Consult) ([]Launch, error) {
	return consultKernel.launch3(o.Batch, o.Heads, ceilDiv(o.HeadSize, consultValues), consultArgs{
		queries: m.address(o.Queries), keys: m.address(o.Keys), values: m.address(o.Values), ranges: m.address(o.Ranges), out: m.address(o.Out),
		headSize: int32(o.HeadSize), stride: int32(o.Stride),
	}), nil
}

func (m *machine) pair(o op.Pair) ([]Launch, error) {
	args := pairArgs{m.address(o.Fields), m.address(o.Options), m.address(o.Owners), m.address(o.Out), int32(o.Width)}
	return pairKernel.launch(o.Batch, ceilDiv(o.Width, block), args), nil
}

func (m *machine) score(o op.Score) ([]Launch, error) {
	return scoreKernel.launch(o.Batch, 1, scoreArgs{
		lexical: m.address(o.Lexical), question: m.address(o.Question), global: m.address(o.Global), pairs: m.address(o.Pairs),
		activations: m.address(o.Activations), weight: m.address(o.Weight), bias: m.address(o.Bias),
		priorScale: m.address(o.PriorScale), jointScale: m.address(o.JointScale), gate: m.address(o.Gate), logits: m.address(o.Logits),
		hidden: int32(o.Hidden), width: int32(o.Width),
	}), nil
}
