package gpu

import "github.com/capbench/capbench/internal/engine/op"

type headArgs struct {
	in                                     inputArgs
	weights, logits, unrounded, candidates Address
}

var (
	headKernel = entry[headArgs]{name: "head", threads: block}
	rankKernel = entry[headArgs]{name: "rank", threads: block}
)

func headOperator() operator {
	return newOperator("head", (*machine).head, headKernel.kernel(), rankKernel.kernel())
}

func (m *machine) head(o op.Head) ([]Launch, error) {
	in := m.input(o.In, o.Weights.Rows, warp)
	args := headArgs{in, m.address(o.Weights.Span), m.address(o.Logits), m.address(o.Unrounded), m.address(o.Candidates)}
	if o.In.Batch > 1 {
		return m.batchHead(o, args), nil
	}
	return headKernel.launch(in.blocks(teamRows), 1, args), nil
}
