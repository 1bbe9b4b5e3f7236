package gpu

import "github.com/capbench/capbench/internal/engine/op"

type biasArgs struct {
	x        Address
	biases   [3]Address
	biasEnds [3]int32
}

var biasKernel = entry[biasArgs]{name: "add_bias", threads: block}

func biasOperator() operator { return newOperator("bias", (*machine).addBias, biasKernel.kernel()) }

func (m *machine) addBias(o op.AddBias) ([]Launch, error) {
	args, width := biasArgs{x: m.address(o.X)}, 0
	for i, bias := range o.Biases {
		width += int(bias.Size / op.Word)
		args.biases[i], args.biasEnds[i] = m.address(bias), int32(width)
	}
	return biasKernel.launch(o.Batch, ceilDiv(width, block), args), nil
}
