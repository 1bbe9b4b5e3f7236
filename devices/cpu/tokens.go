package cpu

import (
	"slices"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

func (m *machine) embed(o op.Embed) []phase {
	table, tokens, out := m.matrix(o.Table), mapped.As[int32](m.bytes(o.Tokens)), m.floats(o.Out)
	return []phase{{o.Batch, func(_ *worker, t int) {
		table.Type.Decode(row(out, t, table.Width), row(table.data, int(tokens[t]), table.RowBytes()))
	}}}
}

func (m *machine) head(o op.Head) []phase {
	x, phases := m.input(o.In, o.Weights)
	weights, logits, unrounded := m.matrix(o.Weights), m.floats(o.Logits), m.floats(o.Unrounded)
	candidates, rows := mapped.As[op.Candidate](m.bytes(o.Candidates)), o.Weights.Rows
	blocks := ceilDiv(rows, traits.CandidateRows)
	return append(phases, phase{blocks, func(w *worker, task int) {
		first, end := task*traits.CandidateRows, min((task+1)*traits.CandidateRows, rows)
		m.multiply(w, logits[first:], rows, weights.rows(first, end), x)
		for t := range o.In.Batch {
			block := row(logits, t, rows)[first:end]
			if o.Unrounded.IsSet() {
				for i, logit := range block {
					unrounded[t*rows+first+i], block[i] = logit, bf16.Round(logit)
				}
			}
			candidates[t*blocks+task] = op.Best(block, int32(first))
		}
	}})
}

func (m *machine) pick(o op.Pick) []phase {
	candidates, histories := mapped.As[op.Candidate](m.bytes(o.Candidates)), mapped.As[int32](m.bytes(o.History))
	states, places := mapped.As[op.State](m.bytes(o.State)), m.places(op.Rows{Slots: o.Slots, Apart: true})
	return []phase{{o.Batch, func(_ *worker, t int) {
		slot := places.slot(t)
		if slot == op.Padding {
			return
		}
		state, best := &states[slot], slices.Max(row(candidates, t, len(candidates)/o.Batch))
		if !best.Finite() {
			state.NonFinite = 1
		}
		state.Token = best.Token()
		state.Position++
		if int(state.Picked) < o.HistorySize {
			row(histories, slot, o.HistorySize)[state.Picked] = state.Token
			state.Picked++
		}
	}}}
}
