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

// codeTolerance allows for the inputs of a quantised matrix, which keep 16 bits of the largest in each run. A gate
// multiplies two such errors by its largest values.
const codeTolerance = 1e-3

// typing is how a trial departs from BF16 weights. With the zero value it does not.
type typing struct {
	kinds     []quant.Type // that its matrices take in turn; its norms are then F32
	damperRun int          // if set, an input without a norm has a damper
	widened   bool         // the machine rounds the weights to BF16
	made      int          // how many of the kinds have been used
}

// typed builds a case with other types. share is how many tokens each matrix meets, on average.
func typed(with typing, share float64, build func(*trial) []op.Op) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		t.typing = with
		t.widened = t.traits.RoundsBatches && share > float64(t.traits.TypedShare)
		t.traits.RoundsBatches = t.widened
		return build(t)
	}
}

func of(kinds ...quant.Type) typing { return typing{kinds: kinds} }

func typeCases(traits op.Traits) (cases []testCase) {
	for _, kind := range traits.Types {
		add := func(kernel string, work int, share float64, build func(*trial) []op.Op, format string, args ...any) {
			name := kind.String() + ", " + fmt.Sprintf(format, args...)
			cases = append(cases, testCase{kernel: kernel, name: name, work: work, build: typed(of(kind), share, build)})
		}
		// The widths give a row less than one load for each lane, and several with some lanes left over.
		narrow, wide := max(kind.Block(), 96), 33*256+kind.Block()/32%8*32
		batches := []int{1, 5, 19}
		if kind == quant.BF16 { // its batches take the plain kernels
			batches = batches[:1]
		}
		for _, batch := range batches {
			share := float64(batch)
			add("project", 59*narrow*batch, share, project(narrow, batch, true, 7, 33, 1, 16, 2), "norm, (7+33+1+16+2)×%d, batch %d", narrow, batch)
			add("project", 9*wide*batch, share, project(wide, batch, false, 9), "residual, 9×%d, batch %d", wide, batch)
			add("gate", 70*narrow*batch, share, gate(35, narrow, batch, 1, 1), "35×%d, batch %d", narrow, batch)
			add("gate", 36*1280*batch, share*3/5, gate(6, 1280, batch, 5, 3), "6×1280, 3 of 5 experts, batch %d", batch)
			add("mix", 63*3*narrow*batch, share*3/5, mix(21, 3*narrow, batch, 5, 3), "21×%d, 3 of 5 experts, batch %d", 3*narrow, batch)
			add("embed", 0, 0, embed(11, wide, batch), "width %d, batch %d", wide, batch)
			add("head, pick", 131*narrow*batch, 0, pickEach(131, narrow, batch), "131 tokens of width %d, %d rows", narrow, batch)
		}
	}
	return append(cases, mixedTypeCases()...)
}

func mixedTypeCases() (cases []testCase) {
	for _, batch := range []int{1, 19} {
		add := func(kernel, name string, with typing, share float64, build func(*trial) []op.Op) {
			cases = append(cases, testCase{kernel: kernel, name: fmt.Sprintf("%s, batch %d", name, batch), work: 20_000 * batch, build: typed(with, share, build)})
		}
		share := float64(batch)
		add("project", "four types side by side", of(quant.Q4_K, quant.Q4_K, quant.Q6_K, quant.F32, quant.BF16), share, project(256, batch, true, 16, 9, 8, 3, 5))
		add("gate", "two types", of(quant.Q4_0, quant.Q8_0), share, gate(37, 96, batch, 1, 1))
		add("gate", "two types of experts", of(quant.IQ3_S, quant.F16), share/2, gate(9, 256, batch, 4, 2))
		add("project", "a damper for each token", typing{kinds: []quant.Type{quant.Q8_0}, damperRun: 1}, share, project(96, batch, false, 37))
		add("project", "a damper for each value", typing{kinds: []quant.Type{quant.BF16}, damperRun: 24}, share, project(72, batch, false, 37))
		add("bias", "three vectors", typing{}, 0, addBias(batch, 264, 8, 16))
	}
	return append(cases,
		// With so many rows, each of a GPU's blocks takes several tiles of them.
		testCase{kernel: "project", name: "Q8_0, norm, (17001+40)×64", work: 1_100_000, build: typed(of(quant.Q8_0), 1, project(64, 1, true, 17001, 40))},
		testCase{kernel: "project", name: "Q4_0, residual, 4301×1312", work: 5_600_000, build: typed(of(quant.Q4_0), 1, project(1312, 1, false, 4301))},
		testCase{kernel: "gate", name: "Q5_0, 1501×64, 3 of 5 experts", work: 600_000, build: typed(of(quant.Q5_0), 0.6, gate(1501, 64, 1, 5, 3))},
		testCase{kernel: "mix", name: "Q4_1, 9001×32, 3 of 5 experts", work: 900_000, build: typed(of(quant.Q4_1), 0.6, mix(9001, 32, 1, 5, 3))},
		testCase{kernel: "head, pick", name: "Q8_0, 9001 tokens of width 64, 2 rows", work: 1_200_000, build: typed(of(quant.Q8_0), 0, pickEach(9001, 64, 2))},
		testCase{kernel: "gate, project", name: "Q8_0, 64 to 8512 and back", work: 1_600_000, build: typed(of(quant.Q8_0), 1, chain(64, 8512, 1))},
		testCase{kernel: "gate, project", name: "Q4_K, 256 to 512 and back", work: 400_000, build: typed(of(quant.Q4_K), 1, chain(256, 512, 1))},
		testCase{kernel: "project", name: "Q8_0, a NaN in the input", build: typed(of(quant.Q8_0), 0, spoiltInput)},
		planted("project", "reads Q4_0 as IQ4_NL", typed(of(quant.Q4_0), 1, project(96, 1, true, 37)), func(_ *trial, o *op.Project) {
			o.Weights[0].Type = quant.IQ4_NL
		}),
		planted("project", "gives a damper the wrong stride", typed(typing{kinds: []quant.Type{quant.F32}, damperRun: 24}, 1, project(72, 1, false, 37)),
			func(_ *trial, o *op.Project) { o.In.Damper.RunStride = 24 }),
	)
}

// nextKind returns the type of the trial's next matrix.
func (t *trial) nextKind() quant.Type {
	t.made++
	return t.kinds[(t.made-1)%len(t.kinds)]
}

// norm returns the weights of one.
func (t *trial) norm(width int, deviation float64) (op.Matrix, []float64) {
	if t.kinds == nil {
		return t.weights(1, width, deviation)
	}
	b, values := t.floats(width, deviation)
	return op.Matrix{Span: b.Span, Type: quant.F32, Rows: 1, Width: width}, values
}

// typedMatrices returns count matrices, evenly spaced, as the machine wants them to lie.
func (t *trial) typedMatrices(kind quant.Type, count, rows, width int, deviation float64) (matrices []op.Matrix, values [][]float64) {
	size := kind.Size(rows * width)
	stride := int(op.Align(int64(size)))
	all := nans(count * stride)
	for i := range count {
		data, decoded := t.randomBlocks(kind, rows*width, deviation), make([]float32, rows*width)
		copy(all[i*stride:], data)
		if t.traits.Planes {
			kind.Planes(all[i*stride:][:size], data, 0, rows*width/kind.Block())
		}
		kind.Decode(decoded, data)
		for j := 0; t.widened && j < len(decoded); j++ {
			decoded[j] = bf16.Round(decoded[j])
		}
		values = append(values, widen[float32](mapped.Bytes(decoded)))
	}
	b := t.buffer(all)
	for i := range count {
		matrices = append(matrices, op.Matrix{Span: b.Slice(int64(i*stride), int64(size)), Type: kind, Rows: rows, Width: width})
	}
	return matrices, values
}

// randomBlocks draws random bytes until they happen to make a block of about the right size, so that it needs to know
// no type's layout. That is slow, so the blocks of a few are used again, in a random order.
func (t *trial) randomBlocks(kind quant.Type, count int, deviation float64) (data []byte) {
	size, values := kind.Size(kind.Block()), make([]float32, kind.Block())
	for len(t.blocks[kind]) < 4096 {
		block := make([]uint64, (size+7)/8)
		for i := range block {
			block[i] = t.random.Uint64()
		}
		kind.Decode(values, mapped.Bytes(block))
		if largest := float64(max(slices.Max(values), -slices.Min(values))); largest > deviation && largest < 4*deviation {
			t.blocks[kind] = append(t.blocks[kind], mapped.Bytes(block)[:size]...)
		}
	}
	for range count / kind.Block() {
		data = append(data, t.blocks[kind][t.random.IntN(len(t.blocks[kind])/size)*size:][:size]...)
	}
	return data
}

// damp gives an input a damper whose logits lie among other values, and applies it to the rows.
func (t *trial) damp(in *op.Input, rows [][]float64) {
	damper := op.Damper{Stride: 2*in.Width + 3, Run: t.damperRun}
	if damper.Run > 1 {
		damper.RunStride = 2 * damper.Run
	}
	b, logits := t.floats(len(rows)*damper.Stride, 2)
	for token, row := range rows {
		for i := range row {
			row[i] *= sigmoid(logits[token*damper.Stride+i/damper.Run*damper.RunStride+i%damper.Run])
		}
	}
	damper.Logits = b.Span
	in.Damper = damper
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func addBias(batch int, widths ...int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		o := op.AddBias{Batch: batch}
		var biases []float64
		for i, width := range widths {
			b, values := t.floats(width, 1)
			o.Biases[i], biases = b.Span, append(biases, values...)
		}
		o.X = t.residual(op.Input{Batch: 1}, slices.Repeat(biases, batch))
		return []op.Op{o}
	}
}

// spoiltInput shows that rounding an input to integers does not hide a NaN.
func spoiltInput(t *trial) []op.Op {
	const rows, width = 5, 64
	x := slices.Repeat([]float32{1}, width)
	x[41] = float32(math.NaN())
	matrices, _ := t.matrices(1, rows, width)
	in := op.Input{X: t.buffer(mapped.Bytes(x)).Span, Width: width, Batch: 1}
	out, _ := t.floats(rows, 1)
	return []op.Op{op.Project{In: in, Weights: matrices, Out: out.expect("out", widen[float32], slices.Repeat([]float64{math.NaN()}, rows), exact)}}
}
