package forward

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
)

var _ interface {
	devices.MemoryMeter
	devices.Tapper
	devices.Rounder
	devices.Saboteur
} = (*session)(nil)

func (s *session) Taps() ([]devices.Tap, error) {
	if !s.taps.IsSet() {
		return nil, errors.New("the session was opened without taps")
	}
	var taps []devices.Tap
	for _, t := range append(slices.Clip(s.tapped), tap{"logits", s.logits}) {
		values := make([]float32, t.span.Size/op.Word)
		if err := s.machine.Read(mapped.Bytes(values), t.span); err != nil {
			return nil, err
		}
		taps = append(taps, devices.Tap{Name: t.name, Values: values})
	}
	return taps, nil
}

func (s *session) UnroundedLogits(dst []float32) error { return s.readRow(dst, s.exactLogits()) }

// CaptureFrozen points the graph's argument at a copy of the state that nothing will update.
func (s *session) CaptureFrozen(input devices.Input) (devices.Graph, error) {
	frozen, err := s.machine.Alloc(op.StateSize)
	if err != nil {
		return nil, err
	}
	state := make([]byte, op.StateSize)
	if err := s.machine.Read(state, s.state); err != nil {
		return nil, err
	}
	if err := s.machine.Write(frozen, state); err != nil {
		return nil, err
	}
	p := s.single(s.state, frozen)
	if input == devices.Token {
		p = s.single(frozen, s.state)
	}
	step, err := s.compileStep(p)
	if err != nil {
		return nil, err
	}
	return captureGuarded(step, s.guard.Step)
}

func (s *session) Leak(size int64) error {
	lost, err := s.machine.Alloc(size)
	if err != nil {
		return err
	}
	return s.machine.Write(lost, make([]byte, size)) // a page that was never touched takes no memory
}

func (s *session) Poison() error {
	return s.machine.Write(cmp.Or(s.states[0].values, s.states[0].running), bytes.Repeat([]byte{0xff}, op.Word)) // NaN in every format of state
}
