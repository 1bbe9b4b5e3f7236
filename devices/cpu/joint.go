package cpu

import (
	"math"

	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

func (m *machine) place(o op.Place) []phase {
	x, bias, out := m.floats(o.X), m.floats(o.Bias), m.floats(o.Out)
	position := mapped.As[int32](m.bytes(o.Position))
	return []phase{{o.Batch, func(_ *worker, t int) {
		first := 0
		if o.Position.IsSet() {
			first = int(position[0])
		}
		to := row(out, first+t, o.Width)
		if o.X.IsSet() {
			copy(to, row(x, t, o.Width))
		} else {
			clear(to)
		}
		for i, value := range bias {
			to[i] += value
		}
		if o.GELU {
			for i, value := range to {
				to[i] = value * float32(math.Erfc(float64(-value)/math.Sqrt2)) / 2
			}
		}
	}}}
}

func (m *machine) normalize(o op.Normalize) []phase {
	x, phases := m.input(o.In)
	gain, bias, out := m.floats(o.Gain), m.floats(o.Bias), m.floats(o.Out)
	return append(phases, phase{o.In.Batch, func(w *worker, t int) {
		from, to, centred := x.vector(t).floats, row(out, t, x.width), w.scratch(x.width)
		mean := sum(from) / float32(x.width)
		for i, value := range from {
			centred[i] = value - mean
		}
		scale := float32(1 / math.Sqrt(float64(dot(centred, centred)/float32(x.width)+o.Eps)))
		if !o.Adds {
			clear(to)
		}
		for i, value := range centred {
			to[i] += value*scale*gain[i] + bias[i]
		}
	}})
}

func (m *machine) poolRanges(o op.Pool) []phase {
	x, out := m.floats(o.X), m.floats(o.Out)
	position, ranges := mapped.As[int32](m.bytes(o.Position)), mapped.As[joint.Range](m.bytes(o.Ranges))
	return []phase{{o.Count, func(_ *worker, index int) {
		r, to := ranges[index], row(out, index, o.Width)
		share := 1 / float32(r.End-r.Start)
		for at := max(r.Start, position[0]); at < min(r.End, position[0]+int32(o.Batch)); at++ {
			if at == r.Start {
				clear(to)
			}
			for i, value := range row(x, int(at-position[0]), o.Width) {
				to[i] += value * share
			}
		}
	}}}
}

func (m *machine) pair(o op.Pair) []phase {
	fields, options, out := m.floats(o.Fields), m.floats(o.Options), m.floats(o.Out)
	owners := mapped.As[int32](m.bytes(o.Owners))
	return []phase{{o.Batch, func(_ *worker, t int) {
		field, to := row(fields, int(owners[t]), o.Width), row(out, t, 4*o.Width)
		for i, option := range row(options, t, o.Width) {
			to[i], to[o.Width+i] = field[i], option
			to[2*o.Width+i], to[3*o.Width+i] = field[i]*option, max(field[i]-option, option-field[i])
		}
	}}}
}

func (m *machine) score(o op.Score) []phase {
	lexical, question, global := m.floats(o.Lexical), m.floats(o.Question), m.floats(o.Global)
	pairs, activations, logits := m.floats(o.Pairs), m.floats(o.Activations), m.floats(o.Logits)
	weight, bias := m.floats(o.Weight), m.floats(o.Bias)
	priorScale, jointScale, gate := m.floats(o.PriorScale), m.floats(o.JointScale), m.floats(o.Gate)
	scale := func(log float32) float32 { return float32(min(math.Exp(float64(log)), op.MaxScale)) }
	return []phase{{o.Batch, func(w *worker, t int) {
		anchor := w.scratch(o.Hidden)
		for i, value := range row(question, t, o.Hidden) {
			anchor[i] = value + global[i]
		}
		prior := scale(priorScale[0]) * cosine(row(lexical, t, o.Hidden), anchor)
		likeness := scale(jointScale[0]) * cosine(row(pairs, 4*t, o.Width), row(pairs, 4*t+1, o.Width))
		logits[t] = prior + sigmoid(gate[0])*(likeness+dot(row(activations, t, o.Width), weight)+bias[0])
	}}}
}

func dot(a, b []float32) float32 {
	var total float64
	for i, value := range a {
		total += float64(value) * float64(b[i])
	}
	return float32(total)
}

func cosine(a, b []float32) float32 {
	length := func(x []float32) float32 { return float32(max(math.Sqrt(float64(dot(x, x))), op.LeastLength)) }
	return dot(a, b) / (length(a) * length(b))
}
