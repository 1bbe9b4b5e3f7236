package gpu

import (
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/models"
)

type seedArgs struct {
	out         Address
	key, groups uint64
	step        float32
}

var seedKernel = entry[seedArgs]{name: "seed", threads: block}

func seedOperator() operator { return operator{file: "seed", kernels: []Kernel{seedKernel.kernel()}} }

func (m *machine) seed(span op.Span, seed *models.Seed) Launch {
	const groupBytes, mostBlocks = 8, 4096
	groups := int(span.Size / groupBytes)
	return seedKernel.launch(min(ceilDiv(groups, block), mostBlocks), 1, seedArgs{m.address(span), seed.Key, uint64(groups), seed.Step})[0]
}
