package gpu

import "github.com/capbench/capbench/internal/engine/op"

type sweepArgs struct {
	src, sink Address
	chunks    uint64
}

var sweepKernel = entry[sweepArgs]{name: "sweep", threads: block}

func sweepOperator() operator { return newOperator("sweep", (*machine).sweep, sweepKernel.kernel()) }

func (m *machine) sweep(o op.Sweep) ([]Launch, error) {
	chunks := int(o.Src.Size / chunkBytes)
	return sweepKernel.launch(ceilDiv(chunks, block*sweepDepth), 1, sweepArgs{m.address(o.Src), m.address(o.Sink), uint64(chunks)}), nil
}
