package faults

import (
	"errors"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
)

// The faults that show only with several requests in flight.
const (
	PaddingWrites Fault = "padding-writes" // a graph's padding rows write to the slot of its first request
	WrongBucket   Fault = "wrong-bucket"   // a batch between two buckets replays the graph of the smaller
	UnclearedSlot Fault = "uncleared-slot" // a slot that is used again keeps part of its last request
)

// OfBatches lists the faults that need a [devices.Batcher].
func OfBatches() []Fault { return []Fault{PaddingWrites, WrongBucket, UnclearedSlot} }

// PlantInBatch returns batch with the fault in it, or as it is if the fault is not one of [OfBatches].
func PlantInBatch(fault Fault, batch devices.Batch) (devices.Batch, error) {
	saboteur, able := batch.(devices.BatchSaboteur)
	if !able {
		return nil, problem.Refused("this device cannot plant faults: use another")
	}
	return &faultyBatch{Batch: batch, saboteur: saboteur, fault: fault, used: map[int]bool{}}, nil
}

type faultyBatch struct {
	devices.Batch
	saboteur devices.BatchSaboteur
	fault    Fault
	used     map[int]bool // by slot
	seated   int
}

func (f *faultyBatch) Join(slot int, prompt []int32) error {
	if f.fault == UnclearedSlot && f.used[slot] {
		return f.saboteur.JoinUncleared(slot, prompt)
	}
	f.used[slot] = true
	return f.Batch.Join(slot, prompt)
}

func (f *faultyBatch) Seat(slots []int) error {
	f.seated = len(slots)
	return f.Batch.Seat(slots)
}

func (f *faultyBatch) Capture(bucket int) (devices.Graph, error) {
	if f.fault == PaddingWrites {
		return f.saboteur.CaptureUnmasked(bucket)
	}
	right, err := f.Batch.Capture(bucket)
	if err != nil || f.fault != WrongBucket {
		return right, err
	}
	short, err := f.saboteur.CaptureShort(bucket)
	if err != nil {
		return nil, errors.Join(err, right.Close())
	}
	return roundedDown{right, short, func() bool { return f.seated < bucket }}, nil
}

// roundedDown replays the right graph only when the batch fills its bucket.
type roundedDown struct {
	right, short devices.Graph
	isPadded     func() bool
}

func (g roundedDown) Replay() error {
	if g.isPadded() {
		return g.short.Replay()
	}
	return g.right.Replay()
}

func (g roundedDown) Replays() int { return g.right.Replays() + g.short.Replays() }

func (g roundedDown) Close() error { return errors.Join(g.right.Close(), g.short.Close()) }
