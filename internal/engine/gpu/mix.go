package gpu

import "github.com/capbench/capbench/internal/engine/op"

type mixArgs struct {
	in                  inputArgs
	downs, choices, out Address
	expertStride        uint64
	expertChunks        int32
}

var mixKernel = entry[mixArgs]{name: "mix", threads: block}

func mixOperator() operator { return newOperator("mix", (*machine).mix, mixKernel.kernel()) }

func (m *machine) mix(o op.Mix) ([]Launch, error) {
	stride, err := m.expertStride(o.Downs)
	rows, joined := o.Downs[0].Rows, o.In
	joined.Width *= o.Active
	in := m.input(joined, rows, teamSize(rows, joined.Width))
	args := mixArgs{in, m.address(o.Downs[0].Span), m.address(o.Choices), m.address(o.Out), stride, int32(o.In.Width / chunk)}
	if o.In.Batch > 1 {
		return m.batchMix(o, args), err
	}
	return mixKernel.launch(in.blocks(teamRows), 1, args), err
}
