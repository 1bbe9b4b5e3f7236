package arms

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/capbench/capbench/arms/internal/completions"
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

// An exchange is one leg's requests to a healthy server.
type exchange struct {
	*completions.Client
	request protocol.Request
	began   time.Time
	gauges  *gauges
	watch   *Watch
}

// ask waits for the server at url, and does the request. pids lists its processes, and may be nil.
func (s Server) ask(ctx context.Context, url string, pids func() []int, request protocol.Request) (outcome Outcome, err error) {
	started, x := time.Now(), exchange{Client: completions.New(s.API, url, s.Key(), s.changes()), request: s.forServer(request), watch: s.Watch}
	if err := s.await(ctx, x.Client); err != nil {
		return outcome, err
	}
	x.ChooseModel(ctx, expand(s.Model, requestValues(request)), request.Model)
	s.Watch.alive()
	if s.Watch != nil && s.servesItsList() {
		outcome.OtherModels = x.OtherModels(ctx)
	}
	x.gauges = s.newGauges(x.Client, pids, request.Memory)
	x.gauges.read(ctx, 0)
	x.began = time.Now()
	switch {
	case request.Task == records.Decide:
		outcome.Generations, err = x.decide(ctx, max(s.Concurrency, 1))
	case slices.ContainsFunc(request.Prompts, func(p protocol.Prompt) bool { return p.Force != nil }):
		outcome.Generations, err = x.forced(ctx)
		x.gauges.read(ctx, len(outcome.Generations))
	default:
		outcome.Generations, err = x.free(ctx, max(s.Concurrency, 1))
	}
	for i := range outcome.Generations {
		request.Echo(&outcome.Generations[i])
	}
	x.gauges.replays.countReplays(&outcome, min(request.Warmup*len(request.Prompts), len(outcome.Generations)))
	if s.URL == "" { // what the counter stood at is this process's too
		outcome.OtherReplays = max(outcome.OtherReplays, x.gauges.replays.atFirst())
	}
	if err != nil {
		return outcome, cmp.Or(context.Cause(ctx), s.mark(ctx, x.Client, err))
	}
	outcome.OutOfTime = len(outcome.Generations) < request.Repeat*len(request.Prompts)
	if s.URL == "" {
		outcome.Generations[0].LoadSeconds = x.began.Sub(started).Seconds()
	}
	return outcome, nil
}

func (x exchange) isOutOfTime() bool {
	return x.watch != nil && x.watch.Within > 0 && time.Since(x.began) > x.watch.Within
}

func (x exchange) completion(prompt int) completions.Request {
	p := x.request.Prompts[prompt]
	return completions.Request{
		Text: p.Text, IDs: p.IDs, Messages: p.Messages, MaxTokens: x.request.TokensFor(prompt), Top: x.request.Top,
		Temperature: p.Temperature, Seed: p.Seed, Model: p.Model, Cache: p.Cache,
		Progress: func(int) { x.watch.alive() },
	}
}

// free lets the server pick its own tokens.
func (x exchange) free(ctx context.Context, concurrency int) (generations []records.Generation, err error) {
	prompts := len(x.request.Prompts)
	answers := make([]*completions.Answer, x.request.Repeat*prompts)
	starts := x.batches(concurrency)
	for i := 1; i < len(starts) && err == nil; i++ {
		err = x.send(ctx, answers, starts[i-1], starts[i], concurrency)
		x.gauges.read(ctx, starts[i])
		if x.watch != nil && x.watch.Replays && err == nil {
			x.gauges.replays.await(ctx, replaysDue(answers[starts[i-1]:starts[i]]))
		}
		if x.watch != nil && err == nil && ctx.Err() != nil { // it was stopped before this wave's counts could be read
			clear(answers[starts[i-1]:starts[i]])
			err = context.Cause(ctx)
		}
		if x.isOutOfTime() {
			break
		}
	}

	err = cmp.Or(err, x.fillGaps(ctx, answers))
	for i, answer := range answers {
		if answer == nil {
			continue
		}
		g, bad := x.generation(answer, i/prompts, i%prompts)
		if bad != nil {
			return generations, cmp.Or(err, fmt.Errorf("repeat %d of prompt %d: %w", g.Repeat, g.Prompt, bad))
		}
		generations = append(generations, g)
	}
	if !x.request.Timed {
		x.gauges.note(generations, starts)
	}
	return generations, err
}

// fillGaps asks again for the ids that streams left out. Equal answers to one question cost one further request.
func (x exchange) fillGaps(ctx context.Context, answers []*completions.Answer) (err error) {
	filled := map[string][]int32{}
	for i, answer := range answers {
		if answer == nil || !answer.HasGaps() {
			continue
		}
		request := x.completion(i % len(x.request.Prompts))
		key := fmt.Sprint(request.Text, request.IDs, request.Messages, request.Model, answer.Tokens, string(answer.Text))
		if _, known := filled[key]; !known {
			err = cmp.Or(err, x.FillGaps(ctx, request, answer))
			filled[key] = answer.Tokens
			x.watch.alive()
		}
		answer.Tokens = filled[key]
	}
	return err
}

// replaysDue returns the fewest that a sound engine has for some answers: one for each piece of the longest, but for the
// prefill's and two eager steps.
func replaysDue(answers []*completions.Answer) (due int) {
	for _, answer := range answers {
		due = max(due, answer.Events-3)
	}
	return due
}

func (x exchange) generation(a *completions.Answer, repeat, prompt int) (records.Generation, error) {
	if a.Finish == records.FullContext && a.Count == 0 {
		return records.Generation{Repeat: repeat, Prompt: prompt, FinishReason: a.Finish}, nil
	}
	since := func(t time.Time) float64 { return t.Sub(x.began).Seconds() }
	g := records.Generation{
		Repeat: repeat, Prompt: prompt, Tokens: a.Tokens, Text: new(textfile.Spelled(string(a.Text))), Top: a.Top, FinishReason: a.Finish,
		Stream: &records.Stream{Sent: since(a.Sent), First: since(a.First), Last: since(a.Last), Events: a.Events, FirstCount: a.FirstCount},
		Asked:  a.Sent, PromptTokens: a.PromptCount,
	}
	switch asked := x.request.TokensFor(prompt); {
	case a.Guessed && a.Count < asked && (a.Finish == "length" || len(bytes.Fields(a.Text)) > a.Count):
		g.Stream.FirstCount = 0 // its events have several tokens each, and it does not say how many
	case a.Tokens == nil:
		g.TokenCount = a.Count
	}
	if a.Timings != nil && a.Timings.Drafted > 0 {
		g.Passes = max(a.Count-1-a.Timings.Drafted, 0)
	}
	for _, gap := range a.Gaps {
		g.Stream.Gaps = append(g.Stream.Gaps, int(gap.Microseconds()))
	}
	switch later := a.Count - a.FirstCount; {
	case a.Timings != nil && a.Timings.Decode > 0:
		g.PrefillSeconds, g.DecodeSeconds, g.Stream.ServerTimed = a.Timings.Prefill/1000, a.Timings.Decode/1000, true
		// The server's clock is another one, and its figures are rounded.
		if claimed, lived := g.PrefillSeconds+g.DecodeSeconds, a.Ended.Sub(a.Sent).Seconds(); claimed > 1.01*lived+0.002 {
			return g, fmt.Errorf("the server claims %.3g s of work, but the request took %.3g s", claimed, lived)
		}
	case later > 0 && g.Stream.FirstCount > 0 && a.Last.After(a.First):
		// Tokens that came with the first were not seen being made, so they get the pace of the rest.
		g.DecodeSeconds = a.Last.Sub(a.First).Seconds() * float64(a.Count-1) / float64(later)
	case a.Count > 1 || g.Stream.FirstCount == 0:
		g.DecodeSeconds, g.IncludesPrefill = a.Last.Sub(a.Sent).Seconds(), true
	}
	return checked(g, x.request.TokensFor(prompt))
}

// forced feeds the server each prompt's forced tokens, one request at a time. If it cannot be fed, it goes its own way.
func (x exchange) forced(ctx context.Context) (generations []records.Generation, err error) {
	for i, prompt := range x.request.Prompts {
		began := time.Now()
		picks, top, err := x.Force(ctx, x.completion(i), prompt.Force)
		if err != nil {
			return generations, fmt.Errorf("prompt %d: %w", i, err)
		}
		if picks == nil {
			return x.free(ctx, 1)
		}
		generations = append(generations, records.Generation{Prompt: i, Tokens: picks, Top: top, Forced: true, DecodeSeconds: time.Since(began).Seconds()})
		if x.isOutOfTime() {
			break
		}
	}
	return generations, nil
}
