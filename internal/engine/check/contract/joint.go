package contract

import (
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// jointCases are the operations of Clef's head, at its own widths and at ones that fill no block.
func jointCases() (cases []testCase) {
	add := func(kernel string, work int, build func(*trial) []op.Op, format string, args ...any) {
		cases = append(cases, testCase{kernel: kernel, name: fmt.Sprintf(format, args...), work: work, build: build})
	}
	const rows = 3
	for _, width := range []int{5, 264, 4096} {
		work := 30 * rows * width
		add("place", work, place(width, rows), "%d wide", width)
		add("place", work, placeInPlace(width, rows), "%d wide, GELU in place", width)
		add("normalize", work, normalize(width, rows, false), "%d wide, added", width)
		add("normalize", work, normalize(width, rows, true), "%d wide, after an RMS norm", width)
		add("pool", work, pool(width), "%d wide", width)
		add("pair", work, pair(width, rows), "%d wide", width)
		add("score", work, score(width, width/4+2, rows), "%d and %d wide", width, width/4+2)
	}
	for _, shape := range [][3]int{{2, 10, 7}, {1, 72, 300}, {16, 64, 1500}, {1, 1024, 256}, {2, 64, 16384}} {
		heads, size, keys := shape[0], shape[1], shape[2]
		add("consult", 5*heads*size*keys, consult(heads, size, keys), "%d heads of %d, %d keys", heads, size, keys)
	}
	return append(cases,
		planted("place", "ignores the position", place(5, rows), func(_ *trial, o *op.Place) { o.Position = op.Span{} }),
		planted("normalize", "overwrites the stream", normalize(5, rows, false), func(_ *trial, o *op.Normalize) { o.Adds = false }),
		planted("pool", "is one position behind", pool(5), func(t *trial, o *op.Pool) { o.Position = t.integers(poolPosition - 1).Span }),
		planted("consult", "swaps keys and values", consult(2, 10, 7), func(_ *trial, o *op.Consult) { o.Keys, o.Values = o.Values, o.Keys }),
		planted("pair", "gives every option the first field", pair(5, rows), func(t *trial, o *op.Pair) { o.Owners = t.integers(0, 0, 0).Span }),
		planted("score", "swaps the scales", score(5, 3, rows), func(_ *trial, o *op.Score) { o.PriorScale, o.JointScale = o.JointScale, o.PriorScale }),
	)
}

// rows returns an input, and each of its rows.
func (t *trial) rows(count, width int) (*buffer, [][]float64) {
	b, values := t.floats(count*width, 1)
	return b, slices.Collect(slices.Chunk(values, width))
}

func (t *trial) ranges(ranges []joint.Range) op.Span { return t.buffer(mapped.Bytes(ranges)).Span }

func place(width, batch int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		const position = 2
		in, x := t.floats(batch*width, 1)
		biasBuffer, bias := t.floats(width, 1)
		want := slices.Repeat([]float64{math.NaN()}, (position+batch+1)*width)
		for i, value := range x {
			want[position*width+i] = value + bias[i%width]
		}
		return []op.Op{
			op.Place{X: in.Span, Bias: biasBuffer.Span, Position: t.integers(position).Span, Out: t.output("out", want, singleTolerance), Width: width, Batch: batch},
			op.Place{Bias: biasBuffer.Span, Out: t.output("biases", slices.Repeat(bias, batch), exact), Width: width, Batch: batch},
			op.Place{Out: t.output("zeros", make([]float64, batch*width), exact), Width: width, Batch: batch},
		}
	}
}

func placeInPlace(width, batch int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		stream, x := t.floats(batch*width, 2)
		for i, value := range x {
			x[i] = value * (1 + math.Erf(value/math.Sqrt2)) / 2
		}
		return []op.Op{op.Place{X: stream.Span, GELU: true, Out: stream.expect("out", widen[float32], x, singleTolerance), Width: width, Batch: batch}}
	}
}

// normalize either has an RMS norm first, or adds to its output, as the head's two special uses of it do.
func normalize(width, batch int, afterRMS bool) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		const layerEps = 0.01 // large enough to show
		in, x := t.rows(batch, width)
		gainBuffer, gain := t.floats(width, 1)
		biasBuffer, bias := t.floats(width, 1)
		out, want := t.floats(batch*width, 1)
		o := op.Normalize{In: op.Input{X: in.Span, Eps: eps, Width: width, Batch: batch}, Gain: gainBuffer.Span, Bias: biasBuffer.Span, Eps: layerEps, Adds: !afterRMS}
		if afterRMS {
			var norm []float64
			o.In.Norm, norm = t.weights(1, width, 0.2)
			for token := range x {
				x[token] = rmsNorm(x[token], norm)
			}
			clear(want)
		}
		for token, row := range x {
			mean := dot(row, slices.Repeat([]float64{1 / float64(width)}, width))
			deviation := math.Sqrt(dot(row, row)/float64(width) - mean*mean + layerEps)
			for i, value := range row {
				want[token*width+i] += (value-mean)/deviation*gain[i] + bias[i]
			}
		}
		o.Out = out.expect("out", widen[float32], want, singleTolerance)
		return []op.Op{o}
	}
}

const poolPosition = 10

// pool has ranges that end before the piece, end in it, lie in it, cover it, start in it and start after it, and an empty one.
func pool(width int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		const batch = 6
		var ranges []joint.Range
		for _, ends := range [][2]int32{{2, 10}, {7, 12}, {10, 11}, {11, 15}, {0, 40}, {15, 19}, {16, 20}, {12, 12}} {
			ranges = append(ranges, joint.Range{Start: ends[0], End: ends[1]})
		}
		in, x := t.rows(batch, width)
		out, want := t.rows(len(ranges), width)
		for index, r := range ranges {
			for token, row := range x {
				at := int32(poolPosition + token)
				if at < r.Start || at >= r.End {
					continue
				}
				if at == r.Start {
					clear(want[index])
				}
				for i, value := range row {
					want[index][i] += value / float64(r.End-r.Start)
				}
			}
		}
		return []op.Op{op.Pool{
			X: in.Span, Position: t.integers(poolPosition).Span, Ranges: t.ranges(ranges), Width: width, Batch: batch, Count: len(ranges),
			Out: out.expect("means", widen[float32], slices.Concat(want...), singleTolerance),
		}}
	}
}

func consult(heads, size, keys int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		width, end := heads*size, int32(keys)
		ranges := []joint.Range{{End: end}, {}, {Start: end / 2, End: end - 1}, {Start: 2, End: 3}}
		queryBuffer, queries := t.floats(len(ranges)*width, 3)
		memoryBuffer, memory := t.rows(keys, 2*width)
		want := make([]float64, len(queries))
		for at := 0; at < len(queries); at += size {
			r, total := ranges[at/width], 0.0
			for _, row := range memory[r.Start:r.End] {
				weight := math.Exp(dot(queries[at:][:size], row[at%width:][:size]) / math.Sqrt(float64(size)))
				total += weight
				for i, value := range row[width+at%width:][:size] {
					want[at+i] += weight * value
				}
			}
			if total > 0 {
				scale(want[at:][:size], 1/total)
			}
		}
		offset := int64(width) * op.Word
		return []op.Op{op.Consult{
			Queries: queryBuffer.Span, Keys: memoryBuffer.Span, Values: memoryBuffer.Slice(offset, memoryBuffer.Size-offset), Ranges: t.ranges(ranges),
			Out: t.output("out", want, singleTolerance), Heads: heads, HeadSize: size, Stride: 2 * width, Batch: len(ranges),
		}}
	}
}

func pair(width, batch int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		fieldBuffer, fields := t.rows(2, width)
		optionBuffer, options := t.rows(batch, width)
		var owners []int32
		var want []float64
		for index, option := range options {
			owners = append(owners, int32(index%2))
			field, products, gaps := fields[index%2], make([]float64, width), make([]float64, width)
			for i := range option {
				products[i], gaps[i] = field[i]*option[i], math.Abs(field[i]-option[i])
			}
			want = slices.Concat(want, field, option, products, gaps)
		}
		return []op.Op{op.Pair{
			Fields: fieldBuffer.Span, Options: optionBuffer.Span, Owners: t.integers(owners...).Span,
			Out: t.output("out", want, singleTolerance), Width: width, Batch: batch,
		}}
	}
}

// score has a prior whose scale is over the cap.
func score(hidden, width, batch int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		const priorScale, jointScale, gate, bias = 5, 2, -0.5, 0.75
		value := func(x float32) op.Span { return t.buffer(mapped.Value(&x)).Span }
		cosine := func(a, b []float64) float64 { return dot(a, b) / math.Sqrt(dot(a, a)*dot(b, b)) }
		lexicalBuffer, lexical := t.rows(batch, hidden)
		questionBuffer, anchors := t.rows(batch, hidden)
		globalBuffer, global := t.floats(hidden, 1)
		pairBuffer, pairs := t.rows(4*batch, width)
		activationBuffer, activations := t.rows(batch, width)
		weightBuffer, weight := t.floats(width, 0.2)
		var want []float64
		for option, anchor := range anchors {
			for i := range anchor {
				anchor[i] += global[i]
			}
			learnt := math.Exp(jointScale)*cosine(pairs[4*option], pairs[4*option+1]) + dot(activations[option], weight) + bias
			want = append(want, 100*cosine(lexical[option], anchor)+sigmoid(gate)*learnt)
		}
		return []op.Op{op.Score{
			Lexical: lexicalBuffer.Span, Question: questionBuffer.Span, Global: globalBuffer.Span, Pairs: pairBuffer.Span, Activations: activationBuffer.Span,
			Weight: weightBuffer.Span, Bias: value(bias), PriorScale: value(priorScale), JointScale: value(jointScale), Gate: value(gate),
			Logits: t.output("logits", want, singleTolerance), Hidden: hidden, Width: width, Batch: batch,
		}}
	}
}
