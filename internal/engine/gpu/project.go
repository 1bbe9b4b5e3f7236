package gpu

import (
	"github.com/capbench/capbench/internal/engine/op"
)

type projectArgs struct {
	in       inputArgs
	matrices [3]Address
	out      Address
	starts   [2]int32
}

var (
	projectNormed   = entry[projectArgs]{name: "project_normed", threads: block}
	projectResidual = entry[projectArgs]{name: "project_residual", threads: block}
)

func projectOperator() operator {
	return newOperator("project", (*machine).project, projectNormed.kernel(), projectResidual.kernel())
}

// project gets no more matrices than its arguments hold: see [product.hasPlainWeights].
func (m *machine) project(o op.Project) ([]Launch, error) {
	args, rows := projectArgs{out: m.address(o.Out)}, 0
	for i := range args.matrices {
		if i > 0 {
			args.starts[i-1] = int32(rows)
		}
		if i < len(o.Weights) {
			args.matrices[i] = m.address(o.Weights[i].Span)
			rows += o.Weights[i].Rows
		}
	}
	args.in = m.input(o.In, rows, teamSize(rows, o.In.Width))
	switch {
	case o.In.Batch > 1:
		return m.batchProject(o, args), nil
	case o.In.Norm.IsSet():
		return projectNormed.launch(args.in.blocks(teamRows), 1, args), nil
	}
	return projectResidual.launch(args.in.blocks(teamRows), 1, args), nil
}
