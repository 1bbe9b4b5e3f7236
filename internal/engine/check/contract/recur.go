package contract

import (
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/models"
)

func recurCases(traits op.Traits) (cases []testCase) {
	small := models.DeltaNet{KeyHeads: 2, KeySize: 16, ValueHeads: 6, ValueSize: 24, Taps: 4}
	for _, shape := range []models.DeltaNet{
		small,
		{KeyHeads: 2, KeySize: 128, ValueHeads: 4, ValueSize: 128, Taps: 4, Tiled: true},
		{KeyHeads: 1, KeySize: 72, ValueHeads: 1, ValueSize: 8, Taps: 2},
		{KeyHeads: 1, KeySize: 6, ValueHeads: 2, ValueSize: 5, Taps: 1},
	} {
		for _, whose := range []attentionShape{{batch: 1}, {batch: 2}, {batch: 37, rows: inSlot}, {batch: 5, rows: apart}} {
			if shape.KeySize%traits.Multiple == 0 {
				name := fmt.Sprintf("%d heads of %d×%d, %d taps, batch %d%s", shape.ValueHeads, shape.ValueSize, shape.KeySize, shape.Taps, whose.batch, whose.rows)
				// Kernels may pad a head to the largest that they take.
				cases = append(cases, testCase{kernel: "recur", name: name, work: shape.ValueHeads * 128 * 128 * whose.batch, build: recur(shape, whose)})
			}
		}
	}
	return append(cases,
		planted("recur", "pairs value heads with the wrong keys", recur(small, attentionShape{batch: 1}), func(_ *trial, o *op.Recur) { o.Tiled = true }),
		planted("recur", "leaves the state as it was", recur(small, attentionShape{batch: 1}), func(t *trial, o *op.Recur) { o.State = t.scratch(o.State.Size) }),
	)
}

// recurrence is the weights of an [op.Recur].
type recurrence struct {
	op.Recur
	convolution, decay, alphaBias, norm []float64
}

// recur takes its rows and slots from a shape of attention.
func recur(shape models.DeltaNet, whose attentionShape) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		rows, slotOf, _ := whose.place(t)
		r := recurrence{Recur: op.Recur{DeltaNet: shape, Rows: rows, Eps: eps, Batch: whose.batch}}
		vector := func(count int, deviation float64) (op.Span, []float64) {
			b, values := t.floats(count, deviation)
			return b.Span, values
		}
		var in, want []float64
		r.In, in = vector(whose.batch*r.Width(), 1.5)
		r.Convolution, r.convolution = vector(r.Channels()*r.Taps, 0.5)
		r.AlphaBias, r.alphaBias = vector(r.ValueHeads, 1)
		r.Norm, r.norm = vector(r.ValueSize, 1)
		decay := make([]float32, r.ValueHeads)
		for i := range decay {
			decay[i] = -float32(math.Exp(-4 * t.random.Float64()))
		}
		r.Decay, r.decay = t.given(decay)
		stateBuffer, state := t.floats(whose.slots()*r.ValueHeads*r.HeadState(), 1)

		for token, slot := range slotOf {
			for head := range r.ValueHeads {
				out := make([]float64, r.ValueSize)
				if slot != op.Padding {
					out = r.step(in[token*r.Width():], state[(int(slot)*r.ValueHeads+head)*r.HeadState():][:r.HeadState()], head)
				}
				want = append(want, out...)
			}
		}
		r.State, r.Out = stateBuffer.expect("the state", widen[float32], state, singleTolerance), t.output("out", want, singleTolerance)
		return []op.Op{r.Recur}
	}
}

// step changes one head's state, and returns its output.
func (r recurrence) step(in, state []float64, head int) []float64 {
	keyHead := head / (r.ValueHeads / r.KeyHeads)
	if r.Tiled {
		keyHead = head % r.KeyHeads
	}
	var columns []int
	for part, first := range []int{keyHead * r.KeySize, (r.KeyHeads + keyHead) * r.KeySize, 2*r.KeyHeads*r.KeySize + head*r.ValueSize} {
		for i := range []int{r.KeySize, r.KeySize, r.ValueSize}[part] {
			columns = append(columns, first+i)
		}
	}
	matrix, history := state[:r.ValueSize*r.KeySize], state[r.ValueSize*r.KeySize:]
	window, mixed := slices.Clone(history), make([]float64, len(columns))
	for _, column := range columns {
		window = append(window, in[column])
	}
	copy(history, window[len(columns):])
	for i, column := range columns {
		for tap := range r.Taps {
			mixed[i] += r.convolution[column*r.Taps+tap] * window[tap*len(columns)+i]
		}
		mixed[i] *= sigmoid(mixed[i])
	}
	query, key, value := mixed[:r.KeySize], mixed[r.KeySize:2*r.KeySize], mixed[2*r.KeySize:]
	scale(query, 1/math.Sqrt((dot(query, query)+1e-6)*float64(r.KeySize)))
	scale(key, 1/math.Sqrt(dot(key, key)+1e-6))

	gates, logits := in[r.Channels()+head*r.ValueSize:], in[r.Channels()+r.Values():]
	scale(matrix, math.Exp(r.decay[head]*math.Log1p(math.Exp(logits[r.ValueHeads+head]+r.alphaBias[head]))))
	for row, recalled := range multiply(matrix, key) {
		for i := range key {
			matrix[row*r.KeySize+i] += sigmoid(logits[head]) * (value[row] - recalled) * key[i]
		}
	}
	out := rmsNorm(multiply(matrix, query), r.norm)
	for i := range out {
		out[i] *= gates[i] * sigmoid(gates[i])
	}
	return out
}

func scale(values []float64, by float64) {
	for i := range values {
		values[i] *= by
	}
}
