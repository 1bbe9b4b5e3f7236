package arms

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/capbench/capbench/arms/internal/completions"
	"github.com/capbench/capbench/records"
)

// waves cuts a repeat's prompts where nothing is in flight, and returns the first of each part, then their number.
func (x exchange) waves(concurrency int) (starts []int) {
	for i, prompt := range x.request.Prompts {
		if i == 0 || prompt.Wait || concurrency == 1 {
			starts = append(starts, i)
		}
	}
	return append(starts, len(x.request.Prompts))
}

// batches cuts the leg's answers where nothing is in flight, and returns the first of each part, then their number.
// Timed repeats follow each other without a pause, so that the stated number stays in flight, but only once the
// warm-up has ended.
func (x exchange) batches(concurrency int) (starts []int) {
	prompts, waves := len(x.request.Prompts), x.waves(concurrency)
	flows := x.request.Timed && concurrency > 1 && len(waves) == 2
	for repeat := range x.request.Repeat {
		if flows && repeat > 0 && repeat != x.request.Warmup {
			continue
		}
		for _, first := range waves[:len(waves)-1] {
			starts = append(starts, repeat*prompts+first)
		}
	}
	return append(starts, x.request.Repeat*prompts)
}

// send asks for answers[from:to], which are by repeat and then by prompt. Each starts, in order, once a slot is free
// and the one before it has made the tokens that it is to come after.
func (x exchange) send(ctx context.Context, answers []*completions.Answer, from, to, concurrency int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	prompts := len(x.request.Prompts)
	for i := from; i < to; i++ {
		request, reached := x.completion(i%prompts), make(chan struct{})
		release := sync.OnceFunc(func() { close(reached) })
		if after := x.request.Prompts[(i+1)%prompts].After; after == 0 {
			release()
		} else {
			request.Progress = func(tokens int) {
				x.watch.alive()
				if tokens >= after {
					release()
				}
			}
		}
		group.Go(func() error {
			defer release()
			answer, err := x.Complete(ctx, request)
			if request.Top > 0 && isBadRequest(err) && !completions.IsFullContext(err) {
				request.Top = 0 // a server need not give log-probabilities
				answer, err = x.Complete(ctx, request)
			}
			switch full := completions.IsFullContext(err); {
			case full && x.request.Timed:
				return fmt.Errorf("prompt %d does not fit in the server's context (%w): shorten it, or give the server a longer one", i%prompts, err)
			case full:
				answer = &completions.Answer{Finish: records.FullContext}
			case err != nil:
				return fmt.Errorf("repeat %d of prompt %d: %w", i/prompts, i%prompts, err)
			}
			answers[i] = answer
			return nil
		})
		<-reached
	}
	return group.Wait()
}
