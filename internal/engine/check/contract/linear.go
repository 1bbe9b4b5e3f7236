package contract

import (
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// eps is large beside the inputs' squares, so that a kernel that ignores it fails.
const eps = 1.0 / 64

// batches are the token counts to try: one, part of each size of tile, and several tiles and a part.
func batches(traits op.Traits) []int {
	return slices.Compact([]int{1, 7, 24, 61, min(131, traits.MaxBatch)})
}

// mostBatchWork keeps the reference quick: a larger shape has met the smaller batches.
const mostBatchWork = 80_000_000

func linearCases(traits op.Traits) []testCase {
	var cases []testCase
	add := func(name string, work int, build func(*trial) []op.Op, format string, args ...any) {
		if work <= mostBatchWork {
			cases = append(cases, testCase{kernel: name, name: fmt.Sprintf(format, args...), work: work, build: build})
		}
	}
	for _, batch := range batches(traits) {
		for _, size := range [][2]int{{1, 8}, {37, 72}, {131, 576}, {1027, 1032}, {67, 4104}, {35, 14344}, {3, 4104}, {19, 37}} {
			rows, width := size[0], size[1]
			if width%traits.Multiple != 0 {
				continue
			}
			add("project", (32+rows)*width*batch, project(width, batch, true, 24, 8, rows), "norm, (24+8+%d)×%d, batch %d", rows, width, batch)
			add("project", rows*width*batch, project(width, batch, false, rows), "residual, %d×%d, batch %d", rows, width, batch)
			add("gate", 2*rows*width*batch, gate(rows, width, batch, 1, 1), "%d×%d, batch %d", rows, width, batch)
		}
		for _, size := range [][4]int{{5, 8, 2, 1}, {37, 72, 5, 3}, {131, 776, 12, 8}} {
			rows, width, experts, active := size[0], size[1], size[2], size[3]
			work := rows * width * active * batch
			add("gate", 2*work, gate(rows, width, batch, experts, active), "%d×%d, %d of %d experts, batch %d", rows, width, active, experts, batch)
			add("mix", work, mix(rows, width, batch, experts, active), "%d×%d, %d of %d experts, batch %d", rows, width, active, experts, batch)
		}
	}
	// Only so many tokens and rows get the largest tiles, and make one expert's members outnumber its blocks' tiles.
	const many = 1031
	add("project", 3112*many*16, project(16, many, true, 24, 8, 3080), "norm, (24+8+3080)×16, batch %d", many)
	add("project", 3080*many*8, project(8, many, false, 3080), "residual, 3080×8, batch %d", many)
	add("gate", 3080*many*8, gate(1540, 8, many, 1, 1), "1540×8, batch %d", many)
	add("gate", 160*many*72, gate(40, 72, many, 40, 2), "40×72, 2 of 40 experts, batch %d", many)
	add("mix", 80*many*72, mix(40, 72, many, 40, 2), "40×72, 2 of 40 experts, batch %d", many)
	return cases
}

// input returns an operation's input, and the row that each token's matrix must be multiplied by.
func (t *trial) input(width, batch int, normed bool) (op.Input, [][]float64) {
	x, values := t.floats(width*batch, 0.5)
	in, rows := op.Input{X: x.Span, Eps: eps, Width: width, Batch: batch}, slices.Collect(slices.Chunk(values, width))
	if normed {
		var norm []float64
		in.Norm, norm = t.norm(width, 1)
		for i := range rows {
			rows[i] = rmsNorm(rows[i], norm)
		}
	} else if t.damperRun > 0 {
		t.damp(&in, rows)
	}
	for i := range rows {
		rows[i] = t.asMultiplied(rows[i], batch)
	}
	return in, rows
}

// asMultiplied rounds a product's input in place, if the machine must.
func (t *trial) asMultiplied(x []float64, batch int) []float64 {
	if batch > 1 && t.traits.RoundsBatches {
		for i, value := range x {
			x[i] = float64(bf16.Round(float32(value)))
		}
	}
	return x
}

func (t *trial) productTolerance(in op.Input) float64 {
	switch {
	case t.widened:
		return tieTolerance
	case slices.ContainsFunc(t.kinds, quant.Type.Quantised):
		return codeTolerance
	case in.Batch == 1 || !t.traits.RoundsBatches:
		return singleTolerance
	case in.Norm.IsSet():
		return tieTolerance
	}
	return tensorTolerance
}

// matrices returns count matrices, evenly spaced as a model's experts are.
func (t *trial) matrices(count, rows, width int) (matrices []op.Matrix, values [][]float64) {
	if t.kinds != nil {
		return t.typedMatrices(t.nextKind(), count, rows, width, 1/math.Sqrt(float64(width)))
	}
	all, flat := t.weights(count*rows, width, 1/math.Sqrt(float64(width)))
	size := int64(rows * all.RowBytes())
	for i := range count {
		matrices = append(matrices, op.Matrix{Span: all.Slice(int64(i)*size, size), Rows: rows, Width: width})
		values = append(values, flat[i*rows*width:][:rows*width])
	}
	return matrices, values
}

func (t *trial) choices(batch, experts, active int) (op.Span, []op.Choice) {
	var choices []op.Choice
	for range batch {
		order := t.random.Perm(experts)
		if at := slices.Index(order, 0); t.random.IntN(2) == 0 { // experts are never equally popular
			order[0], order[at] = 0, order[0]
		}
		for _, expert := range order[:active] {
			choices = append(choices, op.Choice{Expert: int32(expert), Weight: 0.1 + t.random.Float32()})
		}
	}
	return t.buffer(mapped.Bytes(choices)).Span, choices
}

// residual returns memory with values in it, to which the kernel must add.
func (t *trial) residual(in op.Input, added []float64) op.Span {
	out, want := t.floats(len(added), 1)
	for i := range want {
		want[i] += added[i]
	}
	return out.expect("out", widen[float32], want, t.productTolerance(in))
}

func project(width, batch int, normed bool, rows ...int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		in, x := t.input(width, batch, normed)
		o := op.Project{In: in}
		var joined, want []float64
		for _, count := range rows {
			matrices, values := t.matrices(1, count, width)
			o.Weights, joined = append(o.Weights, matrices[0]), append(joined, values[0]...)
		}
		for _, row := range x {
			want = append(want, multiply(joined, row)...)
		}
		if normed {
			o.Out = t.output("out", want, t.productTolerance(in))
		} else {
			o.Out = t.residual(in, want)
		}
		return []op.Op{o}
	}
}

func gate(rows, width, batch, experts, active int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		in, x := t.input(width, batch, true)
		o, choices := op.Gate{In: in, Active: active}, slices.Repeat([]op.Choice{{Weight: 1}}, batch)
		var gates, ups [][]float64
		o.Gates, gates = t.matrices(experts, rows, width)
		o.Ups, ups = t.matrices(experts, rows, width)
		if experts > 1 {
			o.Choices, choices = t.choices(batch, experts, active)
		}
		var want []float64
		for i, choice := range choices {
			up := multiply(ups[choice.Expert], x[i/active])
			for r, g := range multiply(gates[choice.Expert], x[i/active]) {
				want = append(want, g/(1+math.Exp(-g))*up[r]*float64(choice.Weight))
			}
		}
		o.Out = t.output("out", want, t.productTolerance(in))
		return []op.Op{o}
	}
}

func mix(rows, width, batch, experts, active int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		in, x := t.input(width*active, batch, false)
		in.Width, x = width, slices.Collect(slices.Chunk(slices.Concat(x...), width))
		matrices, downs := t.matrices(experts, rows, width)
		chosen, choices := t.choices(batch, experts, active)
		want := make([]float64, batch*rows)
		for i, choice := range choices {
			for r, value := range multiply(downs[choice.Expert], x[i]) {
				want[i/active*rows+r] += value
			}
		}
		return []op.Op{op.Mix{In: in, Downs: matrices, Choices: chosen, Active: active, Out: t.residual(in, want)}}
	}
}

func multiply(matrix, x []float64) []float64 {
	var out []float64
	for row := range slices.Chunk(matrix, len(x)) {
		out = append(out, dot(row, x))
	}
	return out
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func rmsNorm(x, norm []float64) []float64 {
	out, rms := make([]float64, len(x)), math.Sqrt(dot(x, x)/float64(len(x))+eps)
	for i := range x {
		out[i] = x[i] / rms * norm[i]
	}
	return out
}

func softmax(scores []float64) []float64 {
	shares, highest, total := make([]float64, len(scores)), slices.Max(scores), 0.0
	for i, score := range scores {
		shares[i] = math.Exp(score - highest)
		total += shares[i]
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}
