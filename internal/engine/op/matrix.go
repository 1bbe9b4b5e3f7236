package op

import (
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/models"
)

// A Matrix is weights in a machine's memory, with a row for each output. A vector is a matrix of one row, and the
// zero Matrix stands for optional weights that are left out.
type Matrix struct {
	Span
	Type        quant.Type
	Rows, Width int
}

// MatrixOf describes a tensor that has been loaded into span.
func MatrixOf(tensor *models.Tensor, span Span) Matrix {
	m := Matrix{Span: span, Type: tensor.Type, Rows: 1, Width: tensor.Shape[len(tensor.Shape)-1]}
	if len(tensor.Shape) > 1 {
		m.Rows = tensor.Shape[0]
	}
	return m
}

// RowBytes returns the size of one row.
func (m Matrix) RowBytes() int { return m.Type.Size(m.Width) }

// TotalRows returns the number of outputs that the matrices make between them.
func TotalRows(matrices []Matrix) (rows int) {
	for _, matrix := range matrices {
		rows += matrix.Rows
	}
	return rows
}
