package tenstorrent

import (
	"errors"
	"fmt"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/sys/mapped"
)

var _ interface {
	devices.Annotator
	devices.MemoryMeter
	devices.Tapper
	devices.Rounder
	devices.Saboteur
} = (*session)(nil)

func (s *session) MemoryInUse() (int64, error) {
	usage, err := s.worker.call("usage", nil, nil)
	return usage.Memory, err
}

func (s *session) Taps() ([]devices.Tap, error) {
	if !s.options.Taps {
		return nil, errors.New("the session was opened without taps")
	}
	var taps []devices.Tap
	add := func(name string, size int) {
		taps = append(taps, devices.Tap{Name: name, Values: make([]float32, size)})
	}
	c := s.config
	add("embedding", c.Hidden)
	for i := range c.Layers {
		at := fmt.Sprintf("layers.%d.", i)
		add(at+"qkv_proj", (c.Heads+2*c.KVHeads)*c.HeadSize)
		add(at+"attention", c.Heads*c.HeadSize)
		add(at+"o_proj", c.Hidden)
		add(at+"gate_up_proj", c.MLP)
		add(at+"down_proj", c.Hidden)
	}
	for _, tap := range taps {
		if _, err := s.worker.await("tap", args{"name": tap.Name}, mapped.Bytes(tap.Values)); err != nil {
			return nil, err
		}
	}
	add("logits", c.Vocabulary)
	return taps, s.Logits(taps[len(taps)-1].Values)
}

func (s *session) UnroundedLogits(dst []float32) error {
	return s.readLogits(dst, args{"unrounded": true})
}

func (s *session) CaptureFrozen(input devices.Input) (devices.Graph, error) {
	if input == devices.Token {
		return s.capture(args{"frozen": "token"})
	}
	return s.capture(args{"frozen": "position"})
}

func (s *session) Leak(size int64) error {
	return s.worker.send(command{Op: "leak", Args: args{"size": size}})
}

func (s *session) Poison() error { return s.worker.send(command{Op: "poison"}) }
