package gpu

import "github.com/capbench/capbench/internal/engine/op"

type gatherArgs struct {
	states, slots, tokens, positions Address
	rows                             int32
}

var gatherKernel = entry[gatherArgs]{name: "gather", threads: block}

func gatherOperator() operator {
	return newOperator("gather", (*machine).gather, gatherKernel.kernel())
}

func (m *machine) gather(o op.Gather) ([]Launch, error) {
	args := gatherArgs{m.address(o.States), m.address(o.Slots), m.address(o.Tokens), m.address(o.Positions), int32(o.Batch)}
	launches := gatherKernel.launch(ceilDiv(o.Batch, block), 1, args)
	launches[0].EndsFirst = true // attention reads the positions before it waits
	return launches, nil
}
