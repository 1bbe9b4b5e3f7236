package forward

import (
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/models"
)

// buffers is all of a session's memory besides the weights. It is laid out before anything is allocated, so that
// its size can be checked first.
type buffers struct {
	state      op.Span // a op.State, whose token is the first of a batch
	history    op.Span
	rotary     op.Span
	residual   op.Span
	qkv        op.Span
	attended   op.Span
	scratch    op.Span
	routing    op.Span
	choices    op.Span
	gated      op.Span
	logits     op.Span
	unrounded  op.Span
	candidates op.Span
	taps       op.Span
	states     []layerState

	batch int
	size  int64
	all   []*op.Span
}

func newBuffers(c models.Config, options devices.Options, traits op.Traits) *buffers {
	b := &buffers{batch: min(traits.Batch(c.HeadSize), options.Positions), states: make([]layerState, c.Layers)}
	add := func(span *op.Span, count, elementSize int) {
		*span = op.Span{Offset: b.size, Size: int64(count) * int64(elementSize)}
		b.size += op.Align(span.Size)
		b.all = append(b.all, span)
	}
	queries, qkv, gated := c.Heads*c.HeadSize, (c.Heads+2*c.KVHeads)*c.HeadSize, max(c.ActiveExperts, 1)*c.MLP

	add(&b.state, op.TokenOffset+b.batch*op.Word, 1)
	add(&b.history, options.Positions, op.Word)
	add(&b.rotary, options.Positions*c.HeadSize, op.Word)
	add(&b.residual, b.batch*c.Hidden, op.Word)
	add(&b.qkv, b.batch*qkv, op.Word)
	add(&b.attended, b.batch*queries, op.Word)
	add(&b.scratch, int(traits.AttentionScratch(c.Heads, c.HeadSize)), 1)
	add(&b.gated, b.batch*gated, op.Word)
	add(&b.logits, c.Vocabulary, op.Word)
	add(&b.candidates, (c.Vocabulary+traits.CandidateRows-1)/traits.CandidateRows, op.CandidateSize)
	if c.Experts > 0 {
		add(&b.routing, b.batch*c.Experts, op.Word)
		add(&b.choices, b.batch*c.ActiveExperts, op.ChoiceSize)
	}
	if options.RoundHead {
		add(&b.unrounded, c.Vocabulary, op.Word)
	}
	if options.Taps {
		add(&b.taps, c.Hidden+c.Layers*(qkv+queries+c.Experts+gated+2*c.Hidden), op.Word)
	}
	for layer := range c.Layers {
		add(&b.states[layer].keys, c.KVHeads*options.Positions*c.HeadSize, traits.CacheElement)
		add(&b.states[layer].values, c.KVHeads*options.Positions*c.HeadSize, traits.CacheElement)
	}
	return b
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
