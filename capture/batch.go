package capture

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/tracing"
	"github.com/capbench/capbench/records"
)

// A batchDecoder runs one loop on several requests at once. The loops that pick on the device wait for it only when
// a request joins or leaves.
type batchDecoder struct {
	batch      devices.Batch
	loop       Loop
	request    protocol.Request
	inspector  *inspector
	log        *tracing.Log // may be nil
	vocabulary int
	logits     []float32 // a row for each slot
	graphs     map[int]devices.Graph
	began      time.Time // of the first request
	steps      *meter

	flights []flight // of this repeat, by prompt
	buckets map[int]records.BatchBucket
}

// A flight is one request's progress.
type flight struct {
	protocol.Result
	observe Observer
	made    int
	next    int32 // the input of its next step, if the host picks
}

// addShare gives the flight its part of the work that so many did together.
func (f *flight) addShare(counts records.Counts, flights int) {
	for counter, value := range counts {
		if f.DecodeCounts == nil {
			f.DecodeCounts = records.Counts{}
		}
		f.DecodeCounts[counter] += value / float64(flights)
	}
}

// captureAll records a graph for each bucket that the turns need, before any clock runs.
func (d *batchDecoder) captureAll(turns []turn) error {
	began := time.Now()
	for _, t := range turns {
		bucket := devices.Bucket(len(t.seated))
		if t.steps == 0 || d.graphs[bucket] != nil {
			continue
		}
		graph, err := d.batch.Capture(bucket)
		if err != nil {
			return err
		}
		d.graphs[bucket] = graph
	}
	d.trace("capture", began, map[string]any{"capbench.graphs": len(d.graphs)})
	return nil
}

// repeat takes every prompt through the turns, and returns their results in order.
func (d *batchDecoder) repeat(ctx context.Context, number int, turns []turn) ([]protocol.Result, error) {
	d.flights, d.buckets = make([]flight, len(d.request.Prompts)), map[int]records.BatchBucket{}
	for i := range d.flights {
		f := &d.flights[i]
		f.Result = protocol.Result{Repeat: number, Prompt: i, Replays: new(0), Stream: &records.Stream{}}
		f.observe = d.inspector.observer(&f.Result)
	}
	for _, t := range turns {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for _, part := range []func(turn) error{d.join, d.decode, d.leave} {
			if err := part(t); err != nil {
				return nil, err
			}
		}
	}
	results := make([]protocol.Result, len(d.flights))
	for i, f := range d.flights {
		results[i] = f.Result
	}
	for _, rows := range slices.Sorted(maps.Keys(d.buckets)) {
		results[0].Buckets = append(results[0].Buckets, d.buckets[rows])
	}
	return results, nil
}

func (d *batchDecoder) clock() float64 { return time.Since(d.began).Seconds() }

// join reads the newcomers' prompts one after another. Their first tokens count from when all are there.
func (d *batchDecoder) join(t turn) error {
	if len(t.joins) == 0 {
		return nil
	}
	began, sent := time.Now(), d.clock()
	for _, s := range t.joins {
		if err := d.batch.Join(s.slot, d.request.Prompts[s.prompt].IDs); err != nil {
			return err
		}
		if err := d.afterForward([]seat{s}); err != nil {
			return err
		}
	}
	if _, _, err := d.batch.Tokens(t.joins[0].slot); err != nil { // waits
		return err
	}
	first := d.clock()
	for _, s := range t.joins {
		f := &d.flights[s.prompt]
		f.Stream.Sent, f.Stream.First, f.PrefillSeconds = sent, first, first-sent
	}
	d.trace("prefill", began, map[string]any{"capbench.repeat": d.flights[0].Repeat, "capbench.requests": len(t.joins)})
	return nil
}

func (d *batchDecoder) decode(t turn) error {
	if t.steps == 0 {
		return nil
	}
	began, rows := time.Now(), devices.Bucket(len(t.seated))
	slots := make([]int, len(t.seated))
	for row, s := range t.seated {
		slots[row] = s.slot
	}
	if err := d.batch.Seat(slots); err != nil {
		return err
	}
	before := d.replays(rows)
	d.steps.start()
	for range t.steps {
		if err := d.queueStep(rows, t.seated); err != nil {
			return err
		}
		if err := d.afterForward(t.seated); err != nil {
			return err
		}
	}
	d.steps.stop()
	replays, counts := d.replays(rows)-before, d.steps.takeSteps()
	for _, s := range t.seated {
		d.flights[s.prompt].addShare(counts, len(t.seated))
		*d.flights[s.prompt].Replays += replays
	}
	b := d.buckets[rows]
	d.buckets[rows] = records.BatchBucket{Rows: rows, Steps: b.Steps + t.steps, Replays: b.Replays + replays, Padding: b.Padding + t.steps*(rows-len(t.seated))}

	if _, _, err := d.batch.Tokens(slots[0]); err != nil { // waits, so that a newcomer's time is its own
		return err
	}
	d.trace("decode", began, map[string]any{
		"capbench.repeat": d.flights[0].Repeat, "capbench.requests": len(t.seated), "capbench.bucket": rows, "capbench.replays": replays,
	})
	return nil
}

func (d *batchDecoder) replays(bucket int) int {
	if d.loop != Captured {
		return 0
	}
	return d.graphs[bucket].Replays()
}

func (d *batchDecoder) queueStep(bucket int, seated []seat) error {
	switch d.loop {
	case Captured:
		return d.graphs[bucket].Replay()
	case OptOut:
		tokens := make([]int32, len(seated))
		for row, s := range seated {
			tokens[row] = d.flights[s.prompt].next
		}
		return d.batch.Forward(bucket, tokens)
	}
	return d.batch.Step(bucket)
}

// leave collects the answers that are whole. The device is idle by now.
func (d *batchDecoder) leave(t turn) error {
	last := d.clock()
	for _, s := range t.leaves {
		f := &d.flights[s.prompt]
		f.Stream.Last, f.DecodeSeconds = last, last-f.Stream.First
		if d.loop == OptOut {
			continue
		}
		tokens, finite, err := d.batch.Tokens(s.slot)
		if err != nil {
			return err
		}
		f.Tokens, f.NonFinite = tokens, !finite
	}
	return nil
}

func (d *batchDecoder) trace(name string, began time.Time, attributes map[string]any) {
	if d.log != nil {
		d.log.Add(tracing.NewSpan(name, began, time.Now(), attributes))
	}
}

// close releases the graphs, and leaves the batch open.
func (d *batchDecoder) close() (err error) {
	for _, graph := range d.graphs {
		err = errors.Join(err, graph.Close())
	}
	return err
}
