package contract

import (
	"slices"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// plantedCases each run on the device with one argument changed, so that they compute what a kernel with that
// bug would. Between them they trip every check: values, unwritten outputs, guard bands and determinism.
func plantedCases() []testCase {
	const width = 72
	attention := attentionShape{heads: 4, kvHeads: 2, headSize: 64, position: 256, batch: 1, normed: true}
	return []testCase{
		planted("project", "ignores the norm's epsilon", project(width, 1, true, 37), func(_ *trial, o *op.Project) { o.In.Eps = 0 }),
		planted("project", "skips the last row", project(width, 1, true, 37), func(_ *trial, o *op.Project) {
			o.Weights[0].Rows--
		}),
		planted("project", "writes one row too many", project(width, 1, true, 37), func(t *trial, o *op.Project) {
			extra, _ := t.matrices(1, 38, width)
			o.Weights, o.Out.Size = extra, o.Out.Size+op.Word
		}),
		planted("project", "differs in the last bits between runs", project(width, 1, true, 37), func(t *trial, _ *op.Project) {
			t.between = func() { mapped.As[float32](t.buffers[0].initial[guardBytes:])[0] += 1e-5 }
		}),
		planted("gate", "activates the wrong branch", gate(37, width, 1, 1, 1), func(_ *trial, o *op.Gate) { o.Gates, o.Ups = o.Ups, o.Gates }),
		planted("mix", "drops the last expert", mix(37, width, 1, 5, 3), func(_ *trial, o *op.Mix) { o.Active-- }),
		planted("route", "does not normalise", route(128, 8, 1, true), func(_ *trial, o *op.Route) { o.Normalize = false }),
		planted("attend", "is one position behind", attention.build, func(t *trial, o *op.Attend) { o.Rows.Positions = t.integers(255).Span }),
		planted("attend", "reads past the position", attention.build, func(t *trial, o *op.Attend) { o.Rows.Positions = t.integers(257).Span }),
		planted("attend", "swaps the Q and K norms", attention.build, func(_ *trial, o *op.Attend) {
			o.QueryNorm, o.KeyNorm = o.KeyNorm, o.QueryNorm
		}),
		planted("head, pick", "rounds logits to BF16 unasked", pickBest(1029, width), func(t *trial, o *op.Head) {
			o.Unrounded = t.scratch(o.Logits.Size)
		}),
	}
}

func plantedBatches(traits op.Traits) []testCase {
	const batch = 7
	if traits.MaxBatch < batch {
		return nil
	}
	attention := attentionShape{heads: 2, kvHeads: 1, headSize: 64, position: 61, batch: batch}
	requests := attentionShape{heads: 2, kvHeads: 1, headSize: 8, position: 9, batch: 3, rows: apart}
	return []testCase{
		planted("attend", "lets padding write", requests.build, func(t *trial, o *op.Attend) {
			slots := slices.Clone(mapped.As[int32](t.buffers[1].initial[guardBytes:])[:requests.batch])
			slots[2] = slots[0]
			o.Rows.Slots = t.integers(slots...).Span
		}),
		planted("attend", "takes requests for one prompt", requests.build, func(_ *trial, o *op.Attend) { o.Rows.Apart = false }),
		planted("gather", "swaps tokens and positions", gather(batch), func(_ *trial, o *op.Gather) { o.Tokens, o.Positions = o.Positions, o.Tokens }),
		planted("project", "skips a batch's last token", project(72, batch, false, 37), func(_ *trial, o *op.Project) { o.In.Batch-- }),
		planted("attend", "starts a batch one position early", attention.build, func(t *trial, o *op.Attend) { o.Rows.Positions = t.integers(60).Span }),
	}
}

func planted[T op.Op](name, bug string, build func(*trial) []op.Op, change func(*trial, *T)) testCase {
	return testCase{kernel: name, name: bug, build: build, spoil: func(t *trial, o op.Op) op.Op {
		changed := o.(T)
		change(t, &changed)
		return changed
	}}
}
