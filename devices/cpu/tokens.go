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
	x, phases := m.input(o.In)
	weights, logits, unrounded := m.matrix(o.Weights), m.floats(o.Logits), m.floats(o.Unrounded)
	candidates, rows := mapped.As[op.Candidate](m.bytes(o.Candidates)), o.Weights.Rows
	return append(phases, phase{ceilDiv(rows, traits.CandidateRows), func(_ *worker, task int) {
		first, end := task*traits.CandidateRows, min((task+1)*traits.CandidateRows, rows)
		block := logits[first:end]
		m.multiply(block, 0, weights.rows(first, end), x)
		if o.Unrounded.IsSet() {
			for i, logit := range block {
				unrounded[first+i], block[i] = logit, bf16.Round(logit)
			}
		}
		candidates[task] = op.Best(block, int32(first))
	}})
}

func (m *machine) pick(o op.Pick) []phase {
	candidates, history := mapped.As[op.Candidate](m.bytes(o.Candidates)), mapped.As[int32](m.bytes(o.History))
	state := &mapped.As[op.State](m.bytes(o.State))[0]
	return []phase{{1, func(*worker, int) {
		best := slices.Max(candidates)
		if !best.Finite() {
			state.NonFinite = 1
		}
		state.Token = best.Token()
		state.Position++
		if int(state.Picked) < len(history) {
			history[state.Picked] = state.Token
			state.Picked++
		}
	}}}
}
