package forward

import "github.com/capbench/capbench/devices"

var _ devices.BatchSaboteur = (*batch)(nil)

func (b *batch) CaptureUnmasked(bucket int) (graph devices.Graph, err error) {
	if err := b.checkBucket(bucket); err != nil {
		return nil, err
	}
	if !b.unmasked.IsSet() {
		if b.unmasked, err = b.machine.Alloc(b.rowSlots.Size); err != nil {
			return nil, err
		}
	}
	if err := b.writeSlots(b.seated); err != nil {
		return nil, err
	}
	step, err := b.machine.Compile(b.planStep(bucket, b.unmasked))
	if err != nil {
		return nil, err
	}
	return b.capture(step, bucket)
}

func (b *batch) CaptureShort(bucket int) (devices.Graph, error) {
	below := 1
	for devices.Bucket(below+1) < bucket {
		below = devices.Bucket(below + 1)
	}
	step, err := b.program(b.steps, below, b.planStep)
	if err != nil {
		return nil, err
	}
	return b.capture(step, bucket)
}

func (b *batch) JoinUncleared(slot int, prompt []int32) error {
	return b.join(slot, prompt, len(prompt)/2)
}
