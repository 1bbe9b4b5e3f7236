package contract

import (
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// requestCases are the ends of a step of several requests, and products that hand their output to the next.
func requestCases() (cases []testCase) {
	for _, batch := range []int{1, 8, 40, 264} {
		cases = append(cases, testCase{kernel: "gather", name: fmt.Sprintf("%d rows", batch), build: gather(batch)})
		for _, vocabulary := range []int{131, 2084} {
			cases = append(cases, testCase{
				kernel: "head, pick", name: fmt.Sprintf("%d tokens, %d rows", vocabulary, batch), work: vocabulary * 72 * batch, build: pickEach(vocabulary, 72, batch),
			})
		}
	}
	for _, size := range [][3]int{{72, 40, 3}, {1032, 584, 24}, {520, 136, 131}} {
		width, inner, batch := size[0], size[1], size[2]
		cases = append(cases, testCase{
			kernel: "gate, project", name: fmt.Sprintf("%d to %d and back, then a norm, batch %d", width, inner, batch),
			work: 3 * width * inner * batch, build: chain(width, inner, batch),
		})
	}
	return cases
}

// slotsOf gives each row a slot out of order, and makes every third row padding.
func (t *trial) slotsOf(rows int) []int32 {
	var slots []int32
	for row, slot := range t.random.Perm(rows + 1)[:rows] {
		if row%3 == 2 {
			slot = op.Padding
		}
		slots = append(slots, int32(slot))
	}
	return slots
}

// states returns one for each slot that [trial.slotsOf] may give.
func (t *trial) states(rows int) []op.State {
	states := make([]op.State, rows+1)
	for i := range states {
		states[i] = op.State{Picked: t.random.Int32N(2), Position: t.random.Int32N(999), Token: t.random.Int32N(999)}
	}
	return states
}

func gather(batch int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		slots, states := t.slotsOf(batch), t.states(batch)
		tokens, positions := make([]float64, batch), make([]float64, batch)
		for row, slot := range slots {
			if slot != op.Padding {
				tokens[row], positions[row] = float64(states[slot].Token), float64(states[slot].Position)
			}
		}
		return []op.Op{op.Gather{
			States: t.buffer(mapped.Bytes(states)).Span, Slots: t.integers(slots...).Span, Batch: batch,
			Tokens:    t.buffer(nans(batch*op.Word)).expect("tokens", widen[int32], tokens, exact),
			Positions: t.buffer(nans(batch*op.Word)).expect("positions", widen[int32], positions, exact),
		}}
	}
}

func pickEach(vocabulary, width, batch int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		const historySize = 2
		in, x := t.input(width, batch, true)
		weights, values := t.matrices(1, vocabulary, width)
		slots, states := t.slotsOf(batch), t.states(batch)
		state, history := t.buffer(mapped.Bytes(states)), make([]float64, len(states)*historySize)
		var want []float64
		for row, slot := range slots {
			logits := multiply(values[0], x[row])
			want = append(want, logits...)
			if slot != op.Padding {
				s := &states[slot]
				s.Token = int32(slices.Index(logits, slices.Max(logits)))
				history[slot*historySize+s.Picked] = float64(s.Token)
				s.Picked, s.Position = s.Picked+1, s.Position+1
			}
		}
		candidates := t.scratch(int64(batch * ((vocabulary + t.traits.CandidateRows - 1) / t.traits.CandidateRows) * op.CandidateSize))
		return []op.Op{
			op.Head{In: in, Weights: weights[0], Logits: t.output("logits", want, t.productTolerance(in)), Candidates: candidates},
			op.Pick{
				Candidates: candidates, Slots: t.integers(slots...).Span, HistorySize: historySize, Batch: batch,
				State:   state.expect("states", widen[int32], widen[int32](mapped.Bytes(states)), exact),
				History: t.buffer(make([]byte, len(history)*op.Word)).expect("history", widen[int32], history, exact),
			},
		}
	}
}

// chain is an MLP and the product after it. A machine may round each input where it is written, in the kernel before.
func chain(width, inner, batch int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		in, x := t.input(width, batch, true)
		stream := t.buffers[0]
		residual := widen[float32](stream.initial[guardBytes : guardBytes+stream.Size])
		gates, gateValues := t.matrices(2, inner, width)
		down, downValues := t.matrices(1, width, inner)
		next, nextValues := t.matrices(1, 40, width)
		after := in
		var norm, gated, out []float64
		after.Norm, norm = t.weights(1, width, 1)
		for token, row := range x {
			inputs, up := multiply(gateValues[0], row), multiply(gateValues[1], row)
			for i, g := range inputs {
				inputs[i] = g / (1 + math.Exp(-g)) * up[i]
			}
			gated = append(gated, inputs...)
			sum := residual[token*width:][:width]
			for i, value := range multiply(downValues[0], t.asMultiplied(inputs, batch)) {
				sum[i] += value
			}
			out = append(out, multiply(nextValues[0], t.asMultiplied(rmsNorm(sum, norm), batch))...)
		}
		tolerance := 3 * t.productTolerance(in) // one product's error moves more of the next one's inputs across a tie
		between := t.output("gated", gated, tolerance)
		stream.expect("the residual stream", widen[float32], residual, tolerance)
		return []op.Op{
			op.Gate{In: in, Gates: gates[:1], Ups: gates[1:], Active: 1, Out: between},
			op.Project{In: op.Input{X: between, Width: inner, Batch: batch}, Weights: down, Out: in.X},
			op.Project{In: after, Weights: next, Out: t.output("out", out, tolerance)},
		}
	}
}
