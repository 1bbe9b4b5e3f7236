package forward

import (
	"slices"
	"time"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/models"
)

var _ devices.BandwidthMeter = (*Device)(nil)

// CacheValueBytes is the size of one value of the KV cache.
func (d *Device) CacheValueBytes() int { return d.Traits.CacheElement }

// ReadBandwidth returns the median of a few timed sweeps.
func (d *Device) ReadBandwidth() (float64, error) {
	const rounds, sweepsARound = 5, 2
	machine, err := d.NewMachine()
	if err != nil {
		return 0, err
	}
	defer machine.Close()
	src, err := filled(machine, min(d.Traits.SweepBytes, d.About.Memory/4)&^(op.SweepUnit-1))
	if err != nil {
		return 0, err
	}
	sink, err := machine.Alloc(op.Word)
	if err != nil {
		return 0, err
	}
	program, err := machine.Compile(slices.Repeat([]op.Op{op.Sweep{Src: src, Sink: sink}}, sweepsARound))
	if err != nil {
		return 0, err
	}
	seconds := make([]float64, rounds)
	for i := range seconds {
		began := time.Now()
		if err := program.Launch(); err != nil {
			return 0, err
		}
		if err := machine.Read(make([]byte, op.Word), sink); err != nil {
			return 0, err
		}
		seconds[i] = time.Since(began).Seconds()
	}
	slices.Sort(seconds)
	return float64(sweepsARound*src.Size) / seconds[rounds/2], nil
}

// filled returns memory with weights in it, since pages that were never written may not exist, and zeros can be
// quicker to read than data.
func filled(machine op.Machine, size int64) (op.Span, error) {
	memory, err := machine.Alloc(size)
	if err != nil {
		return memory, err
	}
	first := make([]byte, op.SweepUnit)
	(&models.Seed{Key: 1, Step: 0x1p-15}).Fill(first, 0)
	if err := machine.Write(memory, first); err != nil {
		return memory, err
	}
	var doublings []op.Op
	for done := int64(len(first)); done < size; done *= 2 {
		count := min(done, size-done)
		doublings = append(doublings, op.Copy{Dst: memory.Slice(done, count), Src: memory.Slice(0, count)})
	}
	program, err := machine.Compile(doublings)
	if err != nil {
		return memory, err
	}
	return memory, program.Launch()
}
