package gpu

import "github.com/capbench/capbench/internal/engine/op"

type scanArgs struct {
	in, convolution, decay, alphaBias, norm, state, slot, out, rounded Address

	eps                                                           float32
	keyHeads, keySize, valueHeads, valueSize, taps, tiled, tokens int32
}

var (
	scanKernel       = entry[scanArgs]{name: "recur_scan", threads: recurBlock}
	finishScanKernel = entry[scanArgs]{name: "recur_finish", threads: block}
)

func recurPromptOperator() operator {
	return operator{file: "recur_prompt", kernels: []Kernel{scanKernel.kernel(), finishScanKernel.kernel()}}
}

func (m *machine) recurPrompt(o op.Recur) []Launch {
	args := scanArgs{
		in: m.address(o.In), convolution: m.address(o.Convolution), decay: m.address(o.Decay), alphaBias: m.address(o.AlphaBias),
		norm: m.address(o.Norm), state: m.address(o.State), slot: m.address(o.Rows.Slots), out: m.address(o.Out),
		rounded: m.alsoRounded(o.Out, o.Values(), o.Batch), eps: o.Eps,
		keyHeads: int32(o.KeyHeads), keySize: int32(o.KeySize), valueHeads: int32(o.ValueHeads), valueSize: int32(o.ValueSize),
		taps: int32(o.Taps), tiled: flag(o.Tiled), tokens: int32(o.Batch),
	}
	scan := scanKernel.launch(o.ValueHeads, ceilDiv(o.ValueSize, warp), args)
	return append(scan, finishScanKernel.launch(o.Batch, ceilDiv(o.ValueHeads, block/warp), args)...)
}
