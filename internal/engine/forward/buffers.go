package forward

import (
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/models"
)

// buffers is all of a session's memory besides the weights. It is laid out before anything is allocated, so that
// its size can be checked first.
type buffers struct {
	state      op.Span // an op.State for each slot
	history    op.Span
	inputs     op.Span // positions, and then tokens
	rowSlots   op.Span // not set in a session
	rotary     op.Span
	residual   op.Span
	qkv        op.Span
	attended   op.Span
	scratch    op.Span
	routing    op.Span
	choices    op.Span
	gated      op.Span
	shared     op.Span
	logits     op.Span
	unrounded  op.Span
	candidates op.Span
	taps       op.Span
	lent       op.Span // to the machine
	states     []layerState

	slots  int
	bucket int // the most requests in a step, with padding
	batch  int // the most tokens in an operation
	size   int64
	all    []*op.Span
}

// alone stands for the slots of a session, which has one request and needs no table of them.
const alone = 0

func newBuffers(c models.Config, options devices.Options, traits op.Traits, slots int) *buffers {
	b := &buffers{slots: max(slots, 1), bucket: devices.Bucket(slots), states: make([]layerState, c.Layers)}
	b.batch = max(min(traits.MaxBatch, options.Positions), b.bucket)
	recur, logits := op.Recur{DeltaNet: c.DeltaNet}, c.Experts+min(c.SharedMLP, 1)
	attended, qkv, gated := max(c.Heads*c.HeadSize, recur.Values()), max(c.QKVSize(), recur.Width()), max(c.ActiveExperts, 1)*c.MLP

	b.add(&b.state, b.slots, op.StateSize)
	b.add(&b.history, b.slots*options.Positions, op.Word)
	b.add(&b.inputs, b.bucket+b.batch, op.Word)
	b.add(&b.rotary, options.Positions*c.RotarySize(), op.Word)
	b.add(&b.residual, b.batch*c.Hidden, op.Word)
	b.add(&b.qkv, b.batch*qkv, op.Word)
	b.add(&b.attended, b.batch*attended, op.Word)
	b.add(&b.scratch, b.bucket, int(traits.AttentionScratch(c.Heads, c.HeadSize)))
	b.add(&b.gated, b.batch*gated, op.Word)
	b.add(&b.logits, b.bucket*c.Vocabulary, op.Word)
	b.add(&b.candidates, b.bucket*((c.Vocabulary+traits.CandidateRows-1)/traits.CandidateRows), op.CandidateSize)
	if slots != alone {
		b.add(&b.rowSlots, b.bucket, op.Word)
	}
	if c.Experts > 0 {
		b.add(&b.routing, b.batch*logits, op.Word)
		b.add(&b.choices, b.batch*c.ActiveExperts, op.ChoiceSize)
	}
	if c.SharedMLP > 0 {
		b.add(&b.shared, b.batch*c.SharedMLP, op.Word)
	}
	if options.RoundHead {
		b.add(&b.unrounded, b.bucket*c.Vocabulary, op.Word)
	}
	if options.Taps {
		b.add(&b.taps, c.Hidden+c.Layers*(qkv+attended+logits+c.SharedMLP+gated+3*c.Hidden), op.Word)
	}
	for layer := range c.Layers {
		if c.IsRecurrent(layer) {
			b.add(&b.states[layer].running, b.slots*recur.ValueHeads*recur.HeadState(), op.Word)
			continue
		}
		b.add(&b.states[layer].keys, b.slots*c.KVHeads*options.Positions*c.HeadSize, traits.CacheElement)
		b.add(&b.states[layer].values, b.slots*c.KVHeads*options.Positions*c.HeadSize, traits.CacheElement)
	}
	return b
}

func (b *buffers) add(span *op.Span, count, elementSize int) {
	*span = op.Span{Block: op.Unplaced, Offset: b.size, Size: int64(count) * int64(elementSize)}
	b.size += op.Align(span.Size)
	b.all = append(b.all, span)
}

func (b *buffers) allocate(machine op.Machine) error {
	block, err := machine.Alloc(b.size)
	if err != nil {
		return err
	}
	for _, span := range b.all {
		*span = block.Slice(span.Offset, span.Size)
	}
	return nil
}

// ofSlot returns one slot's part of an array that has a part for each.
func (b *buffers) ofSlot(all op.Span, slot int) op.Span {
	size := all.Size / int64(b.slots)
	return all.Slice(int64(slot)*size, size)
}

// rowInputs returns where a step of several requests finds their positions and tokens.
func (b *buffers) rowInputs(bucket int) (positions, tokens op.Span) {
	size := int64(bucket) * op.Word
	return b.inputs.Slice(0, size), b.inputs.Slice(size, size)
}

// firstRows returns count rows of an array that has one for each request of the largest bucket.
func (b *buffers) firstRows(all op.Span, count int) op.Span {
	return all.Slice(0, all.Size/int64(b.bucket)*int64(count))
}
