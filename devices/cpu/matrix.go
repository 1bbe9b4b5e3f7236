package cpu

import "github.com/capbench/capbench/internal/engine/op"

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
func (m *machine) multiply(out []float32, stride int, weights matrix, x []float32) {
	m.kernels.Multiply(out, stride, weights.data, x, weights.Width)
}

// multiplyAdd is multiply, adding to out.
func (m *machine) multiplyAdd(w *worker, out []float32, stride int, weights matrix, x []float32) {
	batch := len(x) / weights.Width
	products := w.scratch(batch * weights.Rows)
	m.multiply(products, weights.Rows, weights, x)
	for t := range batch {
		for r, product := range row(products, t, weights.Rows) {
			out[t*stride+r] += product
		}
	}
}
