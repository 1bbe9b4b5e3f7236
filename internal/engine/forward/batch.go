package forward

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/models"
)

// A batch is a [devices.Batch]. Its graphs find their requests through a table of slots on the device, so the host
// writes to the device only when a request joins or leaves.
type batch struct {
	*loaded
	requests []request
	seated   []int
	steps    map[int]op.Program // by bucket
	forwards map[int]op.Program
	unmasked op.Span // if set, a copy of the table of slots that has no padding
}

// A request is the host's mirror of a slot.
type request struct {
	*Guard
	picked int
}

func newBatch(machine *countingMachine, traits op.Traits, model *models.Model, options devices.Options, slots int) (*batch, error) {
	l, err := load(machine, traits, model, options, slots)
	if err != nil {
		return nil, err
	}
	b := &batch{loaded: l, requests: make([]request, slots), steps: map[int]op.Program{}, forwards: map[int]op.Program{}}
	for i := range b.requests {
		b.requests[i].Guard = NewGuard(model.Config, options.Positions)
	}
	_, _, err = b.Tokens(0) // waits, so that loading is over when Open returns
	return b, err
}

func (b *batch) request(slot int) (*request, error) {
	if slot < 0 || slot >= len(b.requests) {
		return nil, fmt.Errorf("slot %d is outside this batch's %d: open it with more", slot, len(b.requests))
	}
	return &b.requests[slot], nil
}

func (b *batch) Join(slot int, prompt []int32) error { return b.join(slot, prompt, 0) }

// join reads the prompt from the given position on.
func (b *batch) join(slot int, prompt []int32, from int) error {
	r, err := b.request(slot)
	if err != nil {
		return err
	}
	if err := r.Prefill(prompt); err != nil {
		return err
	}
	r.picked, b.seated = 1, nil
	if err := b.writeSlots([]int{slot}); err != nil {
		return err
	}
	if err := b.machine.Zero(b.ofSlot(b.history, slot)); err != nil {
		return err
	}
	return b.read(slot, prompt, from)
}

func (b *batch) Seat(slots []int) error {
	for i, slot := range slots {
		if _, err := b.request(slot); err != nil {
			return err
		}
		if slices.Contains(slots[:i], slot) {
			return fmt.Errorf("slot %d cannot have two rows", slot)
		}
	}
	b.seated = slices.Clone(slots)
	return b.writeSlots(slots)
}

func (b *batch) writeSlots(slots []int) error {
	write := func(table op.Span, padding int) error {
		rows := slices.Repeat([]int32{int32(padding)}, b.bucket)
		for i, slot := range slots {
			rows[i] = int32(slot)
		}
		return b.machine.Write(table, mapped.Bytes(rows))
	}
	if b.unmasked.IsSet() && len(slots) > 0 {
		if err := write(b.unmasked, slots[0]); err != nil {
			return err
		}
	}
	return write(b.rowSlots, op.Padding)
}

func (b *batch) checkBucket(bucket int) error {
	if bucket != devices.Bucket(bucket) || bucket > b.bucket {
		return fmt.Errorf("%d is not a bucket of a batch with %d slots", bucket, len(b.requests))
	}
	return nil
}

// advance admits a step of the seated requests, or of none of them.
func (b *batch) advance(bucket int) error {
	if len(b.seated) == 0 || len(b.seated) > bucket {
		return fmt.Errorf("%d requests are seated, and a bucket of %d takes from 1 to that many", len(b.seated), bucket)
	}
	for _, slot := range b.seated {
		if err := b.requests[slot].Forward(); err != nil {
			return fmt.Errorf("slot %d: %w", slot, err)
		}
	}
	for _, slot := range b.seated {
		b.requests[slot].next++
	}
	return nil
}

func (b *batch) advanceAndPick(bucket int) error {
	if err := b.advance(bucket); err != nil {
		return err
	}
	for _, slot := range b.seated {
		b.requests[slot].picked++
	}
	return nil
}

// planForward takes each row's token and position from the inputs, and its state from the slot in the given table.
func (b *batch) planForward(bucket int, slots op.Span) []op.Op {
	positions, tokens := b.rowInputs(bucket)
	p := b.layers(bucket, tokens, op.Rows{Positions: positions, Slots: slots, Apart: true})
	return append(p.ops, p.head())
}

func (b *batch) planStep(bucket int, slots op.Span) []op.Op {
	positions, tokens := b.rowInputs(bucket)
	gather := op.Gather{States: b.state, Slots: b.rowSlots, Tokens: tokens, Positions: positions, Batch: bucket}
	return slices.Concat([]op.Op{gather}, b.planForward(bucket, slots), []op.Op{b.pick(bucket)})
}

// program compiles a bucket's plan the first time that it is needed.
func (b *batch) program(compiled map[int]op.Program, bucket int, plan func(int, op.Span) []op.Op) (op.Program, error) {
	if program := compiled[bucket]; program != nil {
		return program, nil
	}
	if err := b.checkBucket(bucket); err != nil {
		return nil, err
	}
	program, err := b.machine.Compile(plan(bucket, b.rowSlots))
	if err != nil {
		return nil, err
	}
	compiled[bucket] = program
	return program, nil
}

func (b *batch) Step(bucket int) error {
	step, err := b.program(b.steps, bucket, b.planStep)
	if err != nil {
		return err
	}
	if err := b.advanceAndPick(bucket); err != nil {
		return err
	}
	return step.Launch()
}

func (b *batch) Capture(bucket int) (devices.Graph, error) {
	step, err := b.program(b.steps, bucket, b.planStep)
	if err != nil {
		return nil, err
	}
	return b.capture(step, bucket)
}

func (b *batch) capture(step op.Program, bucket int) (devices.Graph, error) {
	return captureGuarded(step, func() error { return b.advanceAndPick(bucket) })
}

func (b *batch) Forward(bucket int, tokens []int32) error {
	forward, err := b.program(b.forwards, bucket, b.planForward)
	if err != nil {
		return err
	}
	if len(tokens) != len(b.seated) {
		return fmt.Errorf("there are %d tokens for %d seated requests", len(tokens), len(b.seated))
	}
	for _, token := range tokens {
		if err := b.config.CheckRequest([]int32{token}, 0); err != nil {
			return err
		}
	}
	if err := b.advance(bucket); err != nil {
		return err
	}
	inputs := make([]int32, 2*bucket)
	for row, slot := range b.seated {
		inputs[row], inputs[bucket+row] = int32(b.requests[slot].next-1), tokens[row]
	}
	if err := b.machine.Write(b.inputs, mapped.Bytes(inputs)); err != nil {
		return err
	}
	return forward.Launch()
}

func (b *batch) Logits(dst []float32, row int) error { return b.readRows(dst, b.logits, row) }

func (b *batch) UnroundedLogits(dst []float32, row int) error {
	return b.readRows(dst, b.exactLogits(), row)
}

func (b *batch) readRows(dst []float32, logits op.Span, row int) error {
	vocabulary := b.config.Vocabulary
	if len(dst) == 0 || len(dst)%vocabulary != 0 || row < 0 || row+len(dst)/vocabulary > b.bucket {
		return fmt.Errorf("there are %d rows of %d logits, but room for %d logits from row %d", b.bucket, vocabulary, len(dst), row)
	}
	return b.machine.Read(mapped.Bytes(dst), logits.Slice(int64(row*vocabulary)*op.Word, int64(len(dst))*op.Word))
}

func (b *batch) Feed(slot int, token int32) error {
	r, err := b.request(slot)
	if err != nil {
		return err
	}
	if err := b.config.CheckRequest([]int32{token}, 0); err != nil {
		return err
	}
	if err := r.Forward(); err != nil {
		return err
	}
	return b.machine.Write(b.ofSlot(b.state, slot).Slice(op.TokenOffset, op.Word), mapped.Value(&token))
}

// Tokens returns as many as were asked of the device. Where it failed to pick one, there is a zero.
func (b *batch) Tokens(slot int) ([]int32, bool, error) {
	r, err := b.request(slot)
	if err != nil {
		return nil, false, err
	}
	var state op.State
	if err := b.machine.Read(mapped.Value(&state), b.ofSlot(b.state, slot)); err != nil {
		return nil, false, err
	}
	tokens := make([]int32, r.picked)
	if r.picked > 0 {
		err = b.machine.Read(mapped.Bytes(tokens), b.ofSlot(b.history, slot))
	}
	return tokens, state.NonFinite == 0, err
}
