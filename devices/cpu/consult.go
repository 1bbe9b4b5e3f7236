package cpu

import (
	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// consult gives a task one head of a run of queries. Neighbours with the same range attend together.
func (m *machine) consult(o op.Consult) []phase {
	in, out := m.floats(o.Queries), m.floats(o.Out)
	ranges, runs := mapped.As[joint.Range](m.bytes(o.Ranges)), ceilDiv(o.Batch, queryRun)
	return []phase{{o.Heads * runs, func(w *worker, task int) {
		head, first := task/runs, task%runs*queryRun
		end := min(first+queryRun, o.Batch)
		queries := make([]query, 0, queryRun)
		for t := first; t < end; t++ {
			r, vector := ranges[t], row(out, t*o.Heads+head, o.HeadSize)
			if r.Start == r.End {
				clear(vector)
				continue
			}
			copy(vector, row(in, t*o.Heads+head, o.HeadSize))
			queries = append(queries, query{vector, int(r.End - r.Start)})
			if t+1 == end || ranges[t+1] != r {
				m.consultRange(w, o, queries, int(r.Start)*o.Stride+head*o.HeadSize)
				queries = queries[:0]
			}
		}
	}}}
}

// consultRange first gathers one head's keys and values, from offset on, since the kernels need them side by side.
func (m *machine) consultRange(w *worker, o op.Consult, queries []query, offset int) {
	count, allKeys, allValues := queries[0].count, m.floats(o.Keys)[offset:], m.floats(o.Values)[offset:]
	size := count * o.HeadSize
	scratch := w.scratch(2*size + attendRoom(queries))
	keys, values := row(scratch, 0, size), row(scratch, 1, size)
	for i := range count {
		copy(row(keys, i, o.HeadSize), allKeys[i*o.Stride:])
		copy(row(values, i, o.HeadSize), allValues[i*o.Stride:])
	}
	m.attendTogether(scratch[2*size:], queries, keys, values)
}
