package cpu

import (
	"math"
	"slices"

	"github.com/capbench/capbench/devices/cpu/internal/simd"
	"github.com/capbench/capbench/internal/engine/op"
)

// An operand is the vectors that a matrix is multiplied by.
type operand struct {
	floats  []float32
	rounded []simd.Rounded // only if a quantised matrix needs them
	width   int
}

func (x operand) count() int { return len(x.floats) / x.width }

func (x operand) vector(index int) operand {
	x.floats = row(x.floats, index, x.width)
	if x.rounded != nil {
		x.rounded = row(x.rounded, index, x.width/simd.RoundedValues)
	}
	return x
}

// input returns what the matrices must be multiplied by, and the phases that put it there.
func (m *machine) input(in op.Input, matrices ...op.Matrix) (operand, []phase) {
	raw := m.floats(in.X)[:in.Batch*in.Width]
	x := operand{floats: raw, width: in.Width}
	changed := in.Norm.IsSet() || in.Damper.Logits.IsSet()
	if changed {
		x.floats = atLeast(&m.normed, len(raw))
	}
	if slices.ContainsFunc(matrices, func(w op.Matrix) bool { return w.Type.Quantised() }) {
		x.rounded = atLeast(&m.rounded, len(raw)/simd.RoundedValues)
	} else if !changed {
		return x, nil
	}
	norm, logits := m.matrix(in.Norm), m.floats(in.Damper.Logits)
	return x, []phase{{in.Batch, func(w *worker, t int) {
		from, to := row(raw, t, in.Width), x.vector(t)
		if norm.IsSet() {
			m.rmsNorm(w, to.floats, from, norm, in.Eps)
			from = to.floats
		}
		if logits != nil {
			m.damp(w, to.floats, from, in.Damper, logits[t*in.Damper.Stride:])
		}
		if to.rounded != nil {
			m.kernels.Round(to.rounded, to.floats)
		}
	}}}
}

// atLeast returns size elements of memory that operations share, since only one of them runs at a time.
func atLeast[T any](shared *[]T, size int) []T {
	if len(*shared) < size {
		*shared = make([]T, max(size, 2*len(*shared)))
	}
	return (*shared)[:size]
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

func (m *machine) damp(w *worker, out, x []float32, damper op.Damper, logits []float32) {
	decays := w.scratch(len(x))
	for run := range len(x) / damper.Run {
		for i, logit := range logits[run*damper.RunStride:][:damper.Run] {
			decays[run*damper.Run+i] = -logit
		}
	}
	m.kernels.Exp(decays)
	for i, value := range x {
		out[i] = value / (1 + decays[i])
	}
}
