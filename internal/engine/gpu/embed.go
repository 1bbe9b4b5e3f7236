package gpu

import (
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
)

type embedArgs struct {
	table, tokens, out Address
	chunks             int32
}

var embedKernel = entry[embedArgs]{name: "embed", threads: block}

func embedOperator() operator { return newOperator("embed", (*machine).embed, embedKernel.kernel()) }

func (m *machine) embed(o op.Embed) ([]Launch, error) {
	if o.Table.Type != quant.BF16 {
		return m.lookUp(o), nil
	}
	args := embedArgs{m.address(o.Table.Span), m.address(o.Tokens), m.address(o.Out), int32(o.Table.Width / chunk)}
	return embedKernel.launch(ceilDiv(o.Table.Width/chunk, block), o.Batch, args), nil
}
