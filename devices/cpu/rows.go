package cpu

import (
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// places is an [op.Rows] with its memory, which is read when a task runs and never when an operation is compiled.
type places struct {
	positions, slots []int32
	apart            bool
}

func (m *machine) places(rows op.Rows) places {
	return places{mapped.As[int32](m.bytes(rows.Positions)), mapped.As[int32](m.bytes(rows.Slots)), rows.Apart}
}

// slot returns [op.Padding] for a row that no request has.
func (p places) slot(row int) int {
	switch {
	case len(p.slots) == 0:
		return 0
	case p.apart:
		return int(p.slots[row])
	}
	return int(p.slots[0])
}

func (p places) position(row int) int {
	if p.apart {
		return int(p.positions[row])
	}
	return int(p.positions[0]) + row
}

func (m *machine) gather(o op.Gather) []phase {
	states, slots := mapped.As[op.State](m.bytes(o.States)), mapped.As[int32](m.bytes(o.Slots))
	tokens, positions := mapped.As[int32](m.bytes(o.Tokens)), mapped.As[int32](m.bytes(o.Positions))
	return []phase{{1, func(*worker, int) {
		for row, slot := range slots[:o.Batch] {
			var state op.State
			if slot != op.Padding {
				state = states[slot]
			}
			tokens[row], positions[row] = state.Token, state.Position
		}
	}}}
}
