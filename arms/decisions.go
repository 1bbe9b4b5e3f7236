package arms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/capbench/capbench/records"
)

var errLeft = errors.New("the client has left")

// decide asks a server for each of the leg's decisions. Their times are by capbench's clock, from sending to the end of
// the response.
func (x exchange) decide(ctx context.Context, concurrency int) (generations []records.Generation, err error) {
	starts := x.batches(concurrency)
	for i := 1; i < len(starts) && err == nil; i++ {
		var batch []records.Generation
		batch, err = x.decideTogether(ctx, starts[i-1], starts[i], concurrency, patience(generations))
		generations = append(generations, batch...)
		x.gauges.read(ctx, starts[i])
		if x.isOutOfTime() {
			break
		}
	}
	if !x.request.Timed && err == nil {
		x.gauges.note(generations, starts)
	}
	return generations, err
}

// patience is how long a client waits before it leaves. The slowest request so far had two long ones to wait for, so
// this is about a third of one.
func patience(earlier []records.Generation) time.Duration {
	var slowest float64
	for _, g := range earlier {
		slowest = max(slowest, g.DecodeSeconds)
	}
	return time.Duration(slowest / 6 * float64(time.Second))
}

// decideTogether asks for the leg's decisions from one index to another, and returns those that came.
func (x exchange) decideTogether(ctx context.Context, from, to, concurrency int, patience time.Duration) (generations []records.Generation, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	all := make([]records.Generation, to-from)
	for i := range all {
		g := &all[i]
		g.Repeat, g.Prompt = (from+i)/len(x.request.Prompts), (from+i)%len(x.request.Prompts)
		group.Go(func() error {
			if err := x.decideOne(ctx, g, patience); err != nil {
				return fmt.Errorf("repeat %d of request %d: %w", g.Repeat, g.Prompt, err)
			}
			return nil
		})
	}
	err = group.Wait()
	for _, g := range all {
		if g.Calls != nil {
			generations = append(generations, g)
		}
	}
	return generations, err
}

func (x exchange) decideOne(ctx context.Context, g *records.Generation, patience time.Duration) error {
	prompt := x.request.Prompts[g.Prompt]
	if prompt.Leave {
		var leave context.CancelCauseFunc
		ctx, leave = context.WithCancelCause(ctx)
		defer leave(nil)
		// The wait begins once the server has the request.
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) {
			time.AfterFunc(patience, func() { leave(errLeft) })
		}})
	}
	answer, err := x.Decide(ctx, prompt.Request)
	x.watch.alive()
	switch {
	case err == nil:
		g.Calls, err = decided(prompt.Request, answer.Text, 1)
	case errors.Is(context.Cause(ctx), errLeft):
		g.Calls, err = &records.Calls{Left: true}, nil
	}
	if err != nil {
		return err
	}
	sent, last := answer.Sent.Sub(x.began).Seconds(), answer.Last.Sub(x.began).Seconds()
	g.Asked, g.DecodeSeconds = answer.Sent, cmp.Or(last-sent, quickest)
	g.Stream = &records.Stream{Sent: sent, First: last, Last: last}
	return nil
}
