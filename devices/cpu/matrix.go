package cpu

import (
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// A matrix is an [op.Matrix] with its memory.
type matrix struct {
	op.Matrix
	data []byte
}

func (m *machine) matrix(weights op.Matrix) matrix { return matrix{weights, m.bytes(weights.Span)} }

func (m *machine) matrices(all []op.Matrix) []matrix {
	matrices := make([]matrix, len(all))
	for i, weights := range all {
		matrices[i] = m.matrix(weights)
	}
	return matrices
}

// rows returns the part of the matrix from row first up to end.
func (w matrix) rows(first, end int) matrix {
	w.Rows, w.data = end-first, w.data[first*w.RowBytes():end*w.RowBytes()]
	return w
}

// multiply sets out[t*stride+r] to the dot product of row r of weights and row t of x.
func (m *machine) multiply(w *worker, out []float32, stride int, weights matrix, x operand) {
	switch weights.Type {
	case quant.BF16:
		m.kernels.Multiply(out, stride, weights.data, x.floats, x.width)
	case quant.F32:
		m.multiplyFloats(out, stride, mapped.As[float32](weights.data), x)
	case quant.F16:
		const together = 4 // rows, which Dots takes at once
		for first := 0; first < weights.Rows; first += together {
			part := weights.rows(first, min(first+together, weights.Rows))
			widened := atLeast(&w.widened, part.Rows*part.Width)
			m.kernels.WidenHalves(widened, part.data)
			m.multiplyFloats(out[first:], stride, widened, x)
		}
	default:
		m.kernels.MultiplyCodes(out, stride, weights.Type, weights.data, x.rounded, x.width)
	}
}

func (m *machine) multiplyFloats(out []float32, stride int, weights []float32, x operand) {
	for t := range x.count() {
		m.kernels.Dots(out[t*stride:][:len(weights)/x.width], weights, x.vector(t).floats)
	}
}

// multiplyAdd is multiply, adding to out.
func (m *machine) multiplyAdd(w *worker, out []float32, stride int, weights matrix, x operand) {
	batch := x.count()
	products := w.scratch(batch * weights.Rows)
	m.multiply(w, products, weights.Rows, weights, x)
	for t := range batch {
		for r, product := range row(products, t, weights.Rows) {
			out[t*stride+r] += product
		}
	}
}
