package cpu

import (
	"sync/atomic"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

func (m *machine) sweep(o op.Sweep) []phase {
	src, sink := m.bytes(o.Src), &mapped.As[uint32](m.bytes(o.Sink))[0]
	return []phase{{len(src) / op.SweepUnit, func(_ *worker, task int) {
		if m.kernels.Union(row(src, task, op.SweepUnit)) == 1 {
			atomic.StoreUint32(sink, 1)
		}
	}}}
}
