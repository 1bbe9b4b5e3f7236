package gpu

import "github.com/capbench/capbench/internal/engine/op"

type gateArgs struct {
	in                       inputArgs
	gates, ups, choices, out Address
	expertStride             uint64
}

var gateKernel = entry[gateArgs]{name: "gate", threads: block}

func gateOperator() operator { return newOperator("gate", (*machine).gate, gateKernel.kernel()) }

func (m *machine) gate(o op.Gate) ([]Launch, error) {
	stride, err := m.expertStride(o.Gates, o.Ups)
	rows := o.Gates[0].Rows
	in := m.input(o.In, rows, teamSize(2*rows*o.Active, o.In.Width))
	args := gateArgs{in, m.address(o.Gates[0].Span), m.address(o.Ups[0].Span), m.address(o.Choices), m.address(o.Out), stride}
	if o.In.Batch > 1 {
		return m.batchGate(o, args), err
	}
	return gateKernel.launch(in.blocks(teamRows/2), o.Active, args), err
}
