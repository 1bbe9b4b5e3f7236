package cpu

import (
	"math"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

func (m *machine) route(o op.Route) []phase {
	all, choices := m.floats(o.Logits), mapped.As[op.Choice](m.bytes(o.Choices))
	return []phase{{o.Batch, func(w *worker, t int) {
		logits, chosen := row(all, t, o.Experts+o.Extra)[:o.Experts], row(choices, t, o.Active)
		highest := logits[op.Best(logits, 0).Token()]
		scratch := w.scratch(2 * o.Experts)
		weights, left := scratch[:o.Experts], scratch[o.Experts:]
		for i, logit := range logits {
			weights[i], left[i] = logit-highest, logit
		}
		m.kernels.Exp(weights)

		var total float32
		for i := range chosen {
			expert := op.Best(left, 0).Token()
			chosen[i], left[expert] = op.Choice{Expert: expert, Weight: weights[expert]}, -math.MaxFloat32
			total += weights[expert]
		}
		if !o.Normalize {
			total = sum(weights)
		}
		for i := range chosen {
			chosen[i].Weight /= total
		}
	}}}
}

func (m *machine) mix(o op.Mix) []phase {
	vectors := o.In
	vectors.Batch *= o.Active
	x, phases := m.input(vectors, o.Downs[0])
	out, rows := m.floats(o.Out), o.Downs[0].Rows
	downs, choices := m.matrices(o.Downs), mapped.As[op.Choice](m.bytes(o.Choices))
	return append(phases, m.overRows(rows, o.Downs[0].RowBytes(), o.In.Batch, func(w *worker, first, end int) {
		for i, choice := range choices[:o.In.Batch*o.Active] {
			m.multiplyAdd(w, row(out, i/o.Active, rows)[first:], 0, downs[choice.Expert].rows(first, end), x.vector(i))
		}
	}))
}

func sum(values []float32) (total float32) {
	for _, value := range values {
		total += value
	}
	return total
}
