package cpu

import (
	"math"

	"github.com/capbench/capbench/internal/engine/op"
)

// recurrence is an [op.Recur] with its memory.
type recurrence struct {
	op.Recur
	machine                             *machine
	in, state, out                      []float32
	convolution, decay, alphaBias, norm []float32
}

func (m *machine) recur(o op.Recur) []phase {
	r := &recurrence{
		Recur: o, machine: m, in: m.floats(o.In), state: m.floats(o.State), out: m.floats(o.Out),
		convolution: m.floats(o.Convolution), decay: m.floats(o.Decay), alphaBias: m.floats(o.AlphaBias), norm: m.floats(o.Norm),
	}
	places, requests, tokens := m.places(o.Rows), 1, o.Batch
	if o.Rows.Apart {
		requests, tokens = o.Batch, 1
	}
	return []phase{{requests * o.ValueHeads, func(w *worker, task int) {
		first, head := task/o.ValueHeads, task%o.ValueHeads
		for token := first; token < first+tokens; token++ {
			out := row(r.out, token*o.ValueHeads+head, o.ValueSize)
			if slot := places.slot(token); slot == op.Padding {
				clear(out)
			} else {
				r.step(w, out, row(r.in, token, o.Width()), row(r.state, slot*o.ValueHeads+head, o.HeadState()), head)
			}
		}
	}}}
}

// step takes one head through one token.
func (r *recurrence) step(w *worker, out, in, state []float32, head int) {
	kernels, scratch := r.machine.kernels, w.scratch(2*r.HeadChannels())
	channels, spare := row(scratch, 0, r.HeadChannels()), row(scratch, 1, r.HeadChannels())
	matrix, history := state[:r.ValueSize*r.KeySize], state[r.ValueSize*r.KeySize:]
	query, key, value := channels[:r.KeySize], channels[r.KeySize:2*r.KeySize], channels[2*r.KeySize:]
	r.convolve(query, in, r.KeyHead(head)*r.KeySize, history, 0)
	r.convolve(key, in, (r.KeyHeads+r.KeyHead(head))*r.KeySize, history, r.KeySize)
	r.convolve(value, in, 2*r.KeyHeads*r.KeySize+head*r.ValueSize, history, 2*r.KeySize)
	r.machine.silu(channels, spare)
	r.shorten(query, float32(r.KeySize), op.LengthEps*float32(r.KeySize), spare)
	r.shorten(key, 1, op.LengthEps, spare)

	logits := in[r.Channels()+r.Values():]
	beta := sigmoid(logits[head])
	alpha := float32(math.Exp(float64(r.decay[head]) * softplus(float64(logits[r.ValueHeads+head]+r.alphaBias[head]))))
	if alpha < 1e-20 {
		alpha = 0 // which counts for as little, and a subnormal product would take a hundred times as long
	}
	changes := spare[:r.ValueSize]
	kernels.Dots(changes, matrix, key)
	for i, recalled := range changes {
		changes[i] = beta * (value[i] - alpha*recalled)
	}
	kernels.Correct(matrix, alpha, key, changes)
	kernels.Dots(out, matrix, query)

	r.shorten(out, 1/float32(r.ValueSize), r.Eps, spare)
	gates := value
	copy(gates, row(in[r.Channels():], head, r.ValueSize))
	r.machine.silu(gates, spare)
	for i, gate := range gates {
		out[i] *= r.norm[i] * gate
	}
}

// convolve filters the channels of in from first on, and moves them into their columns of the history, from at on.
func (r *recurrence) convolve(out, in []float32, first int, history []float32, at int) {
	last, stride := r.Taps-1, r.HeadChannels()
	for i := range out {
		taps, later := row(r.convolution, first+i, r.Taps), in[first+i]
		sum := taps[last] * later
		for tap := last - 1; tap >= 0; tap-- {
			kept := &history[tap*stride+at+i]
			sum += taps[tap] * *kept
			later, *kept = *kept, later
		}
		out[i] = sum
	}
}

// shorten divides x by √(weight × its squared length + eps).
func (r *recurrence) shorten(x []float32, weight, eps float32, spare []float32) {
	r.machine.kernels.Dots(spare[:1], x, x)
	scale := float32(1 / math.Sqrt(float64(weight*spare[0]+eps)))
	for i := range x {
		x[i] *= scale
	}
}

// silu works in place, and needs as much room to spare.
func (m *machine) silu(values, spare []float32) {
	spare = spare[:len(values)]
	for i, value := range values {
		spare[i] = -value
	}
	m.kernels.Exp(spare)
	for i, decay := range spare {
		values[i] /= 1 + decay
	}
}

func sigmoid(x float32) float32 { return float32(1 / (1 + math.Exp(float64(-x)))) }

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
