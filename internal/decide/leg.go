package decide

import (
	"context"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/records"
)

// CheckLeg reports, without opening the device, whether ServeLeg would refuse the request.
func (e Engine) CheckLeg(leg protocol.Request) error {
	leg.Repeat = 1
	requests, err := requestsOf(leg)
	if err != nil {
		return err
	}
	return e.Check(requests)
}

// requestsOf returns them by repeat, and then by prompt.
func requestsOf(leg protocol.Request) ([]systemone.Request, error) {
	requests := make([]systemone.Request, leg.Repeat*len(leg.Prompts))
	for i, prompt := range leg.Prompts {
		request, err := systemone.Parse(prompt.Request)
		if err != nil {
			return nil, err
		}
		for at := i; at < len(requests); at += len(leg.Prompts) {
			requests[at] = request
		}
	}
	return requests, nil
}

// ServeLeg does one leg of the engine protocol. Requests that are in flight together wait in a queue, and that wait is
// part of their time.
func (e Engine) ServeLeg(ctx context.Context, leg protocol.Request, report func(protocol.TaskResult) error) error {
	requests, err := requestsOf(leg)
	if err != nil {
		return err
	}
	e.Memory = leg.Memory
	leaves := func(i int) bool { return leg.Prompts[i%len(leg.Prompts)].Leave }
	q := queue{leg: leg, began: time.Now()}
	return e.serve(ctx, requests, leaves, func(i int, answer Result) (err error) {
		result := protocol.TaskResult{Seconds: answer.Seconds, Left: answer.left, Result: protocol.Result{
			Repeat: i / len(leg.Prompts), Prompt: i % len(leg.Prompts), LoadSeconds: answer.LoadSeconds, NonFinite: answer.NonFinite, MemoryBytes: answer.MemoryBytes,
			Passes: Replays(answer.InputTokens), Replays: &answer.Replays, Captures: &answer.Captures, CaptureSeconds: answer.CaptureSeconds,
		}}
		leg.Echo(&result.Result)
		if leg.Concurrency > 1 {
			result.Stream = q.next(answer.Seconds)
			result.Seconds = result.Stream.Last - result.Stream.Sent
		}
		if !answer.left {
			result.Response, err = requests[i].Respond(answer.Decision)
		}
		if err != nil {
			return err
		}
		return report(result)
	})
}

// A queue knows when each request arrived: at the start of its wave, or else when a slot came free.
type queue struct {
	leg       protocol.Request
	began     time.Time
	served    int
	waveBegan float64
	ends      []float64 // of the wave's requests so far
}

// next returns the times of the request that has just been served, in so many seconds.
func (q *queue) next(seconds float64) *records.Stream {
	now := time.Since(q.began).Seconds()
	if prompt := q.served % len(q.leg.Prompts); prompt == 0 || q.leg.Prompts[prompt].Wait {
		q.waveBegan, q.ends = now-seconds, nil
	}
	arrived := q.waveBegan
	if freed := len(q.ends) - q.leg.Concurrency; freed >= 0 {
		arrived = q.ends[freed]
	}
	q.served++
	q.ends = append(q.ends, now)
	return &records.Stream{Sent: arrived, First: now, Last: now}
}
