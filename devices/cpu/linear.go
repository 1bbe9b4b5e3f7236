package cpu

import (
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// overRows shares out a matrix's rows. A few tokens stream them, so long runs are best. More read them many
// times, so they must stay in a core's own cache. Either way the last tasks are short, and all cores end together.
func (m *machine) overRows(rows, rowBytes, batch int, run func(w *worker, first, end int)) phase {
	const tile, leastBytes = 12, 24 << 10 // the kernels take three or four rows at a time
	mostBytes := 1 << 20
	if batch > 8 {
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
	x, phases := m.input(o.In, o.Weights...)
	out, matrices, rows := m.floats(o.Out), m.matrices(o.Weights), op.TotalRows(o.Weights)
	return append(phases, m.overRows(rows, o.Weights[0].RowBytes(), o.In.Batch, func(w *worker, first, end int) {
		start := 0
		for _, weights := range matrices {
			if from, to := max(first, start), min(end, start+weights.Rows); from < to {
				part := weights.rows(from-start, to-start)
				if o.In.Norm.IsSet() {
					m.multiply(w, out[from:], rows, part, x)
				} else {
					m.multiplyAdd(w, out[from:], rows, part, x)
				}
			}
			start += weights.Rows
		}
	}))
}

func (m *machine) addBias(o op.AddBias) []phase {
	x, biases := m.floats(o.X), [][]float32{m.floats(o.Biases[0]), m.floats(o.Biases[1]), m.floats(o.Biases[2])}
	width := len(biases[0]) + len(biases[1]) + len(biases[2])
	return []phase{{o.Batch, func(_ *worker, t int) {
		rest := row(x, t, width)
		for _, bias := range biases {
			for i, value := range bias {
				rest[i] += value
			}
			rest = rest[len(bias):]
		}
	}}}
}

func (m *machine) gate(o op.Gate) []phase {
	x, phases := m.input(o.In, o.Gates[0], o.Ups[0])
	out, rows := m.floats(o.Out), o.Gates[0].Rows
	gates, ups := m.matrices(o.Gates), m.matrices(o.Ups)
	choices := mapped.As[op.Choice](m.bytes(o.Choices))

	activate := func(w *worker, out []float32, x operand, choice op.Choice, first, end int) {
		count, batch := end-first, x.count()
		scratch := w.scratch(3 * batch * count)
		gate, up, spare := row(scratch, 0, batch*count), row(scratch, 1, batch*count), row(scratch, 2, batch*count)
		m.multiply(w, gate, count, gates[choice.Expert].rows(first, end), x)
		m.multiply(w, up, count, ups[choice.Expert].rows(first, end), x)
		m.silu(gate, spare)
		for t := range batch {
			for r, i := first, t*count; r < end; r, i = r+1, i+1 {
				out[t*rows+r] = gate[i] * up[i] * choice.Weight
			}
		}
	}
	return append(phases, m.overRows(rows, o.Gates[0].RowBytes(), o.In.Batch, func(w *worker, first, end int) {
		if !o.Choices.IsSet() {
			activate(w, out, x, op.Choice{Weight: 1}, first, end)
			return
		}
		for i, choice := range choices[:o.In.Batch*o.Active] {
			activate(w, row(out, i, rows), x.vector(i/o.Active), choice, first, end)
		}
	}))
}

func row[T any](matrix []T, index, width int) []T { return matrix[index*width:][:width] }
