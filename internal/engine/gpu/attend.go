package gpu

import (
	"fmt"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
)

type attendArgs struct {
	qkv, queryNorm, keyNorm, rotary, keys, values, position, slots, spans, arrived, out, rounded Address

	next preparerArgs

	eps                                                         float32
	heads, kvHeads, headSize, positions, laneShift, rows, apart int32
	rotated, pairs, queryStride, floatNorms                     int32
}

var (
	attendKernel     = entry[attendArgs]{name: "attend", threads: attendBlock}
	attendRowsKernel = entry[attendArgs]{name: "attend_rows", threads: attendBlock}
)

// attendSharing is attendRowsKernel with so many query heads to a block, which reads their keys and values once.
func attendSharing(heads int) entry[attendArgs] {
	return entry[attendArgs]{name: fmt.Sprintf("attend_rows_%d", heads), threads: attendBlock}
}

// leastAttendBlocks nearly fill a large GPU. Heads share a block only while that leaves so many.
const leastAttendBlocks = 96

func attendOperator() operator {
	return newOperator("attend", (*machine).attend, attendKernel.kernel(), attendRowsKernel.kernel(), attendSharing(2).kernel(), attendSharing(4).kernel())
}

func (m *machine) attend(o op.Attend) ([]Launch, error) {
	arrived := m.address(o.Scratch)
	args := attendArgs{
		qkv: m.address(o.QKV), queryNorm: m.address(o.QueryNorm.Span), keyNorm: m.address(o.KeyNorm.Span), rotary: m.address(o.Rotary),
		keys: m.address(o.Keys), values: m.address(o.Values), position: m.address(o.Rows.Positions),
		spans: arrived + Address(o.Heads*op.Word), arrived: arrived, out: m.address(o.Out), eps: o.Eps,
		heads: int32(o.Heads), kvHeads: int32(o.KVHeads), headSize: int32(o.HeadSize), positions: int32(o.Positions),
		laneShift: log2(o.HeadSize / chunk), slots: m.address(o.Rows.Slots), rows: int32(o.Batch), apart: flag(o.Rows.Apart),
		rotated: int32(o.HeadSize - o.Unrotated), pairs: flag(o.Pairs), queryStride: int32(o.QueryStride()), floatNorms: flag(o.QueryNorm.Type == quant.F32),
		rounded: m.alsoRounded(o.Out, o.Heads*o.HeadSize, o.Batch),
	}
	if o.Batch > 1 && !o.Rows.Apart {
		return m.attendPrompt(o, args), nil
	}
	if o.Batch == 1 && o.HeadSize%runValues == 0 {
		args.next = m.alsoPrepared(o.Out, 1, o.Heads*o.HeadSize)
	}
	kernel, blocks := attendRowsKernel, o.Heads
	if o.Batch == 1 && !o.Rows.Slots.IsSet() {
		kernel = attendKernel
	}
	for _, together := range []int{2, 4} {
		if o.Batch > 1 && o.Heads/o.KVHeads%together == 0 && o.Batch*o.Heads/together >= leastAttendBlocks {
			kernel, blocks = attendSharing(together), o.Heads/together
		}
	}
	spans := min(ceilDiv(o.Positions, minSpan), maxSpans, ceilDiv(attendThreads, o.Batch*blocks*attendBlock))
	return kernel.launch3(blocks, spans, o.Batch, args), nil
}

// attendThreads is to attention what [wantedThreads] is to a product.
const attendThreads = 96 << 10

func attentionScratch(heads, headSize int) int64 {
	return int64(heads * (1 + maxSpans*(headSize+2)) * op.Word)
}
