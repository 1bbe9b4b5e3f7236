package gpu

import "github.com/capbench/capbench/internal/engine/op"

type recurArgs struct {
	in, convolution, decay, alphaBias, norm, state, slots, out Address
	next                                                       preparerArgs

	eps                                                   float32
	keyHeads, keySize, valueHeads, valueSize, taps, tiled int32
}

var recurKernel = entry[recurArgs]{name: "recur", threads: recurBlock}

func recurOperator() operator { return newOperator("recur", (*machine).recur, recurKernel.kernel()) }

func (m *machine) recur(o op.Recur) ([]Launch, error) {
	if o.Batch > 1 && !o.Rows.Apart {
		return m.recurPrompt(o), nil
	}
	var next preparerArgs
	if o.ValueSize%runValues == 0 {
		next = m.alsoPrepared(o.Out, o.Batch, o.Values())
	}
	return recurKernel.launch(o.ValueHeads, o.Batch, recurArgs{
		in: m.address(o.In), convolution: m.address(o.Convolution), decay: m.address(o.Decay), alphaBias: m.address(o.AlphaBias),
		norm: m.address(o.Norm), state: m.address(o.State), slots: m.address(o.Rows.Slots), out: m.address(o.Out), eps: o.Eps,
		keyHeads: int32(o.KeyHeads), keySize: int32(o.KeySize), valueHeads: int32(o.ValueHeads), valueSize: int32(o.ValueSize),
		taps: int32(o.Taps), tiled: flag(o.Tiled), next: next,
	}), nil
}
