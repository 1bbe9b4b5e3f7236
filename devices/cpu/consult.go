package cpu

import (
	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// consult gives a task one head of a run of queries. It first gathers that head's keys and values, which the kernels
// need side by side, and does so again only for a query whose range differs from the last one's.
func (m *machine) consult(o op.Consult) []phase {
	queries, out := m.floats(o.Queries), m.floats(o.Out)
	allKeys, allValues := m.floats(o.Keys), m.floats(o.Values)
	ranges, size := mapped.As[joint.Range](m.bytes(o.Ranges)), o.HeadSize
	runs := min(ceilDiv(m.threads, o.Heads), o.Batch)
	return []phase{{o.Heads * runs, func(w *worker, task int) {
		var gathered joint.Range
		var keys, values, scores []float32
		head := task / runs
		for t := task % runs; t < o.Batch; t += runs {
			r, to := ranges[t], row(out, t*o.Heads+head, size)
			count := int(r.End - r.Start)
			if count == 0 {
				clear(to)
				continue
			}
			if r != gathered {
				scratch := w.scratch(count * (2*size + 1))
				keys, values, scores = row(scratch, 0, count*size), row(scratch, 1, count*size), scratch[2*count*size:]
				for i := range count {
					from := (int(r.Start)+i)*o.Stride + head*size
					copy(row(keys, i, size), allKeys[from:])
					copy(row(values, i, size), allValues[from:])
				}
				gathered = r
			}
			m.kernels.Dots(scores, keys, row(queries, t*o.Heads+head, size))
			m.weighByScores(to, values, scores)
		}
	}}}
}
