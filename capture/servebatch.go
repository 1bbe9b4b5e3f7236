package capture

import (
	"context"
	"errors"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/tracing"
)

func (e Engine) batcher() (devices.Batcher, error) {
	batcher, able := e.Device.(devices.Batcher)
	if !able {
		return nil, problem.Refused("batches are not implemented on %s: set concurrency (--concurrency) to 1, or use another device", e.Device.Info().Name)
	}
	return batcher, nil
}

func (e Engine) checkBatch(request protocol.Request) error {
	batcher, err := e.batcher()
	if err != nil {
		return err
	}
	return batcher.CheckBatch(e.Model, e.options(request), slotsFor(request))
}

// serveBatch reports a repeat's results when it is over, since reporting would hold up the requests still in flight.
func (e Engine) serveBatch(ctx context.Context, request protocol.Request, report func(protocol.Result) error) (err error) {
	if _, err := ParseLoop(string(e.Loop)); err != nil {
		return err
	}
	batcher, err := e.batcher()
	if err != nil {
		return err
	}
	batch, err := batcher.OpenBatch(e.Model, e.options(request), slotsFor(request))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, batch.Close()) }()
	loading, vocabulary := e.loaded(ctx), e.Model.Config.Vocabulary

	d := &batchDecoder{
		batch: batch, loop: e.Loop, request: request, log: tracing.LogFrom(ctx), vocabulary: vocabulary,
		graphs: map[int]devices.Graph{}, steps: newMeter(batch),
	}
	defer func() { err = errors.Join(err, d.close()) }()
	if d.logits, err = roomForLogits(batch, e.Loop, slotsFor(request)*vocabulary); err != nil {
		return err
	}
	if e.WrapBatch != nil {
		if d.batch, err = e.WrapBatch(batch); err != nil {
			return err
		}
	}
	if d.inspector, err = newInspector(batch, request, e.RoundHead); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.inspector.close()) }()

	turns, captures := schedule(request), newMeter(batch)
	captures.start()
	if e.Loop == Captured {
		if err := d.captureAll(turns); err != nil {
			return err
		}
	}
	d.began = time.Now()
	for repeat := range request.Repeat {
		results, err := d.repeat(ctx, repeat, turns)
		if err != nil {
			return err
		}
		if repeat == 0 {
			results[0].LoadSeconds = loading.Seconds()
			captures.takeCaptures(&results[0])
		}
		var shared protocol.Result // all of them end at once
		if err := d.inspector.finish(&shared); err != nil {
			return err
		}
		for _, result := range results {
			result.Notes, result.MemoryBytes = shared.Notes, shared.MemoryBytes
			request.Echo(&result)
			if err := report(result); err != nil {
				return err
			}
		}
	}
	return nil
}
