package gpu

import "github.com/capbench/capbench/internal/engine/op"

type copyArgs struct {
	dst, src Address
	words    int32
}

var copyKernel = entry[copyArgs]{name: "copy", threads: block}

func copyOperator() operator { return newOperator("copy", (*machine).copy, copyKernel.kernel()) }

func (m *machine) copy(o op.Copy) ([]Launch, error) {
	words := int(o.Src.Size / op.Word)
	return copyKernel.launch(ceilDiv(words, block), 1, copyArgs{m.address(o.Dst), m.address(o.Src), int32(words)}), nil
}
