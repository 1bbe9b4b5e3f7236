package cpu

import (
	"math"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// attention is a [op.Attend] with its memory.
type attention struct {
	op.Attend
	machine                        *machine
	qkv, rotary, keys, values, out []float32
	queryNorm, keyNorm             matrix
	position                       *int32 // read when a task runs, never when the operation is compiled
}

func (m *machine) attend(o op.Attend) []phase {
	a := &attention{
		Attend: o, machine: m, qkv: m.floats(o.QKV), rotary: m.floats(o.Rotary), keys: m.floats(o.Keys), values: m.floats(o.Values),
		out: m.floats(o.Out), queryNorm: m.matrix(o.QueryNorm), keyNorm: m.matrix(o.KeyNorm), position: &mapped.As[int32](m.bytes(o.Position))[0],
	}
	if o.Batch > 1 {
		return []phase{{o.Batch, a.store}, {o.Heads * o.Batch, func(w *worker, task int) { a.attend(w, task%o.Batch, task/o.Batch) }}}
	}
	// Neighbouring heads share their keys and values, so a core takes a run of them and reads those once.
	run := ceilDiv(o.Heads, m.threads)
	return []phase{{1, a.store}, {ceilDiv(o.Heads, run), func(w *worker, task int) {
		for head := task * run; head < min((task+1)*run, o.Heads); head++ {
			a.attend(w, 0, head)
		}
	}}}
}

// vector returns one of a token's query, key and value heads, which are numbered in that order.
func (a *attention) vector(token, head int) []float32 {
	return row(a.qkv, token*(a.Heads+2*a.KVHeads)+head, a.HeadSize)
}

func (a *attention) store(w *worker, token int) {
	position := int(*a.position) + token
	for head := range a.KVHeads {
		slot := head*a.Positions + position
		a.rotate(w, row(a.keys, slot, a.HeadSize), a.vector(token, a.Heads+head), a.keyNorm, position)
		copy(row(a.values, slot, a.HeadSize), a.vector(token, a.Heads+a.KVHeads+head))
	}
}

func (a *attention) rotate(w *worker, out, x []float32, norm matrix, position int) {
	if norm.IsSet() {
		a.machine.rmsNorm(w, out, x, norm, a.Eps)
		x = out
	}
	angles, half := row(a.rotary, position, a.HeadSize), a.HeadSize/2
	for i := range half {
		cos, sin, first, second := angles[i], angles[half+i], x[i], x[half+i]
		out[i], out[half+i] = first*cos-second*sin, second*cos+first*sin
	}
}

func (a *attention) attend(w *worker, token, head int) {
	kernels, position := a.machine.kernels, int(*a.position)+token
	out := row(a.out, token*a.Heads+head, a.HeadSize)
	cache := head / (a.Heads / a.KVHeads) * a.Positions * a.HeadSize

	query := out // until the scores are known
	a.rotate(w, query, a.vector(token, head), a.queryNorm, position)
	scores := w.scratch(position + 1)
	kernels.Dots(scores, a.keys[cache:], query)

	highest, scale := scores[0], float32(1/math.Sqrt(float64(a.HeadSize)))
	for _, score := range scores {
		if score > highest {
			highest = score
		}
	}
	// A weight under e^−60 counts for nothing, and a subnormal product would take a hundred times as long.
	const floor = -60
	for i, score := range scores {
		if scores[i] = (score - highest) * scale; scores[i] < floor {
			scores[i] = floor
		}
	}
	kernels.Exp(scores)
	kernels.Weigh(out, a.values[cache:], scores)
	share := 1 / sum(scores)
	for i := range out {
		out[i] *= share
	}
}
