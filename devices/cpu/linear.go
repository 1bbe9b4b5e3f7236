package cpu

import (
	"math"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// input returns what a matrix must be multiplied by, and the phases that put it there.
func (m *machine) input(in op.Input) ([]float32, []phase) {
	x := m.floats(in.X)[:in.Batch*in.Width]
	if !in.Norm.IsSet() {
		return x, nil
	}
	if len(m.normed) < len(x) {
		m.normed = make([]float32, len(x))
	}
	normed, norm := m.normed[:len(x)], m.matrix(in.Norm)
	return normed, []phase{{in.Batch, func(w *worker, t int) {
		m.rmsNorm(w, row(normed, t, in.Width), row(x, t, in.Width), norm, in.Eps)
	}}}
}

// rmsNorm may work in place.
func (m *machine) rmsNorm(w *worker, out, x []float32, norm matrix, eps float32) {
	scratch := w.scratch(1 + len(x))
	squares, gains := scratch[:1], scratch[1:]
	norm.Type.Decode(gains, norm.data)
	m.kernels.Dots(squares, x, x)
	scale := float32(1 / math.Sqrt(float64(squares[0]/float32(len(x))+eps)))
	for i, value := range x {
		out[i] = value * scale * gains[i]
	}
}

// overRows shares out a matrix's rows. One token streams them, so long runs are best. A batch reads them many
// times, so they must stay in a core's own cache. Either way the last tasks are short, and all cores end together.
func (m *machine) overRows(rows, rowBytes, batch int, run func(w *worker, first, end int)) phase {
	const tile, leastBytes = 12, 24 << 10 // the kernels take three or four rows at a time
	mostBytes := 1 << 20
	if batch > 1 {
		mostBytes = 96 << 10
	}
	starts := []int{0}
	for done := 0; done < rows; starts = append(starts, done) {
		bytes := min(max((rows-done)*rowBytes*3/(4*m.threads), leastBytes), mostBytes)
		done = min(done+tile*ceilDiv(bytes, tile*rowBytes), rows)
	}
	return phase{len(starts) - 1, func(w *worker, task int) { run(w, starts[task], starts[task+1]) }}
}

func (m *machine) project(o op.Project) []phase {
	x, phases := m.input(o.In)
	out, matrices, rows := m.floats(o.Out), m.matrices(o.Weights), op.TotalRows(o.Weights)
	return append(phases, m.overRows(rows, o.Weights[0].RowBytes(), o.In.Batch, func(w *worker, first, end int) {
		start := 0
		for _, weights := range matrices {
			if from, to := max(first, start), min(end, start+weights.Rows); from < to {
				part := weights.rows(from-start, to-start)
				if o.In.Norm.IsSet() {
					m.multiply(out[from:], rows, part, x)
				} else {
					m.multiplyAdd(w, out[from:], rows, part, x)
				}
			}
			start += weights.Rows
		}
	}))
}

func (m *machine) gate(o op.Gate) []phase {
	x, phases := m.input(o.In)
	out, width, rows := m.floats(o.Out), o.In.Width, o.Gates[0].Rows
	gates, ups := m.matrices(o.Gates), m.matrices(o.Ups)
	choices := mapped.As[op.Choice](m.bytes(o.Choices))

	activate := func(w *worker, out, x []float32, choice op.Choice, first, end int) {
		count, batch := end-first, len(x)/width
		scratch := w.scratch(3 * batch * count)
		gate, up, decay := row(scratch, 0, batch*count), row(scratch, 1, batch*count), row(scratch, 2, batch*count)
		m.multiply(gate, count, gates[choice.Expert].rows(first, end), x)
		m.multiply(up, count, ups[choice.Expert].rows(first, end), x)
		for i, value := range gate {
			decay[i] = -value
		}
		m.kernels.Exp(decay)
		for t := range batch {
			for r, i := first, t*count; r < end; r, i = r+1, i+1 {
				out[t*rows+r] = gate[i] / (1 + decay[i]) * up[i] * choice.Weight
			}
		}
	}
	return append(phases, m.overRows(rows, o.Gates[0].RowBytes(), o.In.Batch, func(w *worker, first, end int) {
		if !o.Choices.IsSet() {
			activate(w, out, x, op.Choice{Weight: 1}, first, end)
			return
		}
		for i, choice := range choices[:o.In.Batch*o.Active] {
			activate(w, row(out, i, rows), row(x, i/o.Active, width), choice, first, end)
		}
	}))
}

func row[T any](matrix []T, index, width int) []T { return matrix[index*width:][:width] }
