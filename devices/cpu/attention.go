package cpu

import "github.com/capbench/capbench/internal/engine/op"

// attention is an [op.Attend] with its memory.
type attention struct {
	op.Attend
	machine                        *machine
	qkv, rotary, keys, values, out []float32
	queryNorm, keyNorm             matrix
	places                         places
}

func (m *machine) attend(o op.Attend) []phase {
	a := &attention{
		Attend: o, machine: m, qkv: m.floats(o.QKV), rotary: m.floats(o.Rotary), keys: m.floats(o.Keys), values: m.floats(o.Values),
		out: m.floats(o.Out), queryNorm: m.matrix(o.QueryNorm), keyNorm: m.matrix(o.KeyNorm), places: m.places(o.Rows),
	}
	if o.Batch > 1 && !o.Rows.Apart {
		runs := ceilDiv(o.Batch, queryRun)
		return []phase{{o.Batch, a.store}, {o.Heads * runs, func(w *worker, task int) {
			first := task % runs * queryRun
			a.attend(w, first, min(first+queryRun, o.Batch), task/runs)
		}}}
	}
	// Neighbouring heads share their keys and values, so a core takes a run of them and reads those once.
	run := ceilDiv(o.Heads, ceilDiv(m.threads, o.Batch))
	runs := ceilDiv(o.Heads, run)
	return []phase{{o.Batch, a.store}, {o.Batch * runs, func(w *worker, task int) {
		first := task % runs * run
		for head := first; head < min(first+run, o.Heads); head++ {
			a.attend(w, task/runs, task/runs+1, head)
		}
	}}}
}

// vector returns one of a token's query, key and value heads, which are numbered in that order.
func (a *attention) vector(token, head int) []float32 {
	start := min(head, a.Heads)*a.QueryStride() + max(head-a.Heads, 0)*a.HeadSize
	return row(a.qkv, token, a.Width())[start:][:a.HeadSize]
}

func (a *attention) store(w *worker, token int) {
	slot, position := a.places.slot(token), a.places.position(token)
	if slot == op.Padding {
		return
	}
	for head := range a.KVHeads {
		at := (slot*a.KVHeads+head)*a.Positions + position
		a.rotate(w, row(a.keys, at, a.HeadSize), a.vector(token, a.Heads+head), a.keyNorm, position)
		copy(row(a.values, at, a.HeadSize), a.vector(token, a.Heads+a.KVHeads+head))
	}
}

func (a *attention) rotate(w *worker, out, x []float32, norm matrix, position int) {
	size := a.HeadSize - a.Unrotated
	angles, half := row(a.rotary, position, size), size/2
	copy(out, x)
	if a.Pairs {
		for i := range half {
			out[i], out[half+i] = x[2*i], x[2*i+1]
		}
	}
	if norm.IsSet() {
		a.machine.rmsNorm(w, out, out, norm, a.Eps)
	}
	for i := range half {
		cos, sin, first, second := angles[i], angles[half+i], out[i], out[half+i]
		out[i], out[half+i] = first*cos-second*sin, second*cos+first*sin
	}
}

// attend takes one head of the tokens from first up to end, which are of one request.
func (a *attention) attend(w *worker, first, end, head int) {
	slot := a.places.slot(first)
	if slot == op.Padding {
		clear(row(a.out, first*a.Heads+head, a.HeadSize))
		return
	}
	queries := make([]query, 0, queryRun)
	for token := first; token < end; token++ {
		out, position := row(a.out, token*a.Heads+head, a.HeadSize), a.places.position(token)
		a.rotate(w, out, a.vector(token, head), a.queryNorm, position)
		queries = append(queries, query{out, position + 1})
	}
	cache := (slot*a.KVHeads + head/(a.Heads/a.KVHeads)) * a.Positions * a.HeadSize
	a.machine.attendTogether(w.scratch(attendRoom(queries)), queries, a.keys[cache:], a.values[cache:])
}
