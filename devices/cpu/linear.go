package cpu

import (
	"math"

	"github.com/capbench/capbench/internal/engine/bf16"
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
	normed, norm := m.normed[:len(x)], m.bytes(in.Norm)
	return normed, []phase{{in.Batch, func(w *worker, t int) {
		m.rmsNorm(w, row(normed, t, in.Width), row(x, t, in.Width), norm, in.Eps)
	}}}
}

// rmsNorm may work in place.
func (m *machine) rmsNorm(w *worker, out, x []float32, norm []byte, eps float32) {
	squares := w.scratch(1)
	m.kernels.Dots(squares, x, x)
	scale := float32(1 / math.Sqrt(float64(squares[0]/float32(len(x))+eps)))
	for i, value := range x {
		out[i] = value * scale * bf16.At(norm, i)
	}
}

// overRows shares out a matrix's rows. One token streams them, so long runs are best. A batch reads them many
// times, so they must stay in a core's own cache. Either way the last tasks are short, and all cores end together.
func (m *machine) overRows(rows int, in op.Input, run func(w *worker, first, end int)) phase {
	const tile, leastBytes = 12, 24 << 10 // the kernels take three or four rows at a time
	mostBytes, rowBytes := 1<<20, in.Width*bf16.Size
	if in.Batch > 1 {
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
	out, width := m.floats(o.Out), o.In.Width
	matrices, rows := m.matrices(o.Weights), 0
	for _, weights := range o.Weights {
		rows += o.In.Rows(weights)
	}
	return append(phases, m.overRows(rows, o.In, func(w *worker, first, end int) {
		start := 0
		for _, weights := range matrices {
			count := len(weights) / bf16.Size / width
			if from, to := max(first, start), min(end, start+count); from < to {
				part := weightRows(weights, from-start, to-start, width)
				if !o.In.Norm.IsSet() {
					m.multiplyAdd(w, out[from:], rows, part, x, width)
				} else {
					m.kernels.Multiply(out[from:], rows, part, x, width)
				}
			}
			start += count
		}
	}))
}

// multiplyAdd is Multiply, adding to out.
func (m *machine) multiplyAdd(w *worker, out []float32, stride int, weights []byte, x []float32, width int) {
	rows, batch := len(weights)/bf16.Size/width, len(x)/width
	products := w.scratch(batch * rows)
	m.kernels.Multiply(products, rows, weights, x, width)
	for t := range batch {
		for r, product := range row(products, t, rows) {
			out[t*stride+r] += product
		}
	}
}

func (m *machine) gate(o op.Gate) []phase {
	x, phases := m.input(o.In)
	out, width, rows := m.floats(o.Out), o.In.Width, o.In.Rows(o.Gates[0])
	gates, ups := m.matrices(o.Gates), m.matrices(o.Ups)
	choices := mapped.As[op.Choice](m.bytes(o.Choices))

	activate := func(w *worker, out, x []float32, choice op.Choice, first, end int) {
		count, batch := end-first, len(x)/width
		scratch := w.scratch(3 * batch * count)
		gate, up, decay := row(scratch, 0, batch*count), row(scratch, 1, batch*count), row(scratch, 2, batch*count)
		m.kernels.Multiply(gate, count, weightRows(gates[choice.Expert], first, end, width), x, width)
		m.kernels.Multiply(up, count, weightRows(ups[choice.Expert], first, end, width), x, width)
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
	return append(phases, m.overRows(rows, o.In, func(w *worker, first, end int) {
		if !o.Choices.IsSet() {
			activate(w, out, x, op.Choice{Weight: 1}, first, end)
			return
		}
		for i, choice := range choices[:o.In.Batch*o.Active] {
			activate(w, row(out, i, rows), row(x, i/o.Active, width), choice, first, end)
		}
	}))
}

func (m *machine) matrices(spans []op.Span) [][]byte {
	matrices := make([][]byte, len(spans))
	for i, span := range spans {
		matrices[i] = m.bytes(span)
	}
	return matrices
}

func weightRows(weights []byte, first, end, width int) []byte {
	return weights[first*width*bf16.Size : end*width*bf16.Size]
}

func row[T any](matrix []T, index, width int) []T { return matrix[index*width:][:width] }
