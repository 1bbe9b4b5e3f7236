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

// A visit is one leg's requests to a healthy server.
type visit struct {
	*completions.Client
	request protocol.Request
	began   time.Time
	gauges  *gauges
	watch   *Watch
}

// ask waits for the server at url, and does the request. pids lists its processes, and may be nil.
func (s Server) ask(ctx context.Context, url string, pids func() []int, request protocol.Request) (outcome Outcome, err error) {
	started, v := time.Now(), visit{Client: completions.New(s.API, url, s.Key(), s.changes()), request: s.forServer(request), watch: s.Watch}
	if err := s.await(ctx, v.Client); err != nil {
		return outcome, err
	}
	v.ChooseModel(ctx, expand(s.Model, requestValues(request)), request.Model)
	s.Watch.alive()
	if s.Watch != nil && s.servesItsList() {
		outcome.OtherModels = v.OtherModels(ctx)
	}
	v.gauges = s.newGauges(v.Client, pids, request.Memory)
	v.gauges.read(ctx, 0)
	v.began = time.Now()
	switch {
	case request.Task == records.Decide:
		outcome.Generations, err = v.decide(ctx, max(s.Concurrency, 1))
	case slices.ContainsFunc(request.Prompts, func(p protocol.Prompt) bool { return p.Force != nil }):
		outcome.Generations, err = v.forced(ctx)
		v.gauges.read(ctx, len(outcome.Generations))
	default:
		outcome.Generations, err = v.free(ctx, max(s.Concurrency, 1))
	}
	for i := range outcome.Generations {
		request.Echo(&outcome.Generations[i])
	}
	v.gauges.replays.countReplays(&outcome, min(request.Warmup*len(request.Prompts), len(outcome.Generations)))
	if s.URL == "" { // what the counter stood at is this process's too
		outcome.OtherReplays = max(outcome.OtherReplays, v.gauges.replays.atFirst())
	}
	if err != nil {
		return outcome, cmp.Or(context.Cause(ctx), s.mark(ctx, v.Client, err))
	}
	outcome.OutOfTime = len(outcome.Generations) < request.Repeat*len(request.Prompts)
	if s.URL == "" {
		outcome.Generations[0].LoadSeconds = v.began.Sub(started).Seconds()
	}
	return outcome, nil
}

func (v visit) isOutOfTime() bool {
	return v.watch != nil && v.watch.Within > 0 && time.Since(v.began) > v.watch.Within
}

func (v visit) completion(prompt int) completions.Request {
	p := v.request.Prompts[prompt]
	return completions.Request{
		Text: p.Text, IDs: p.IDs, Messages: p.Messages, MaxTokens: v.request.TokensFor(prompt), Top: v.request.Top,
		Temperature: p.Temperature, Seed: p.Seed, Model: p.Model, Cache: p.Cache,
		Progress: func(int) { v.watch.alive() },
	}
}

// free lets the server pick its own tokens.
func (v visit) free(ctx context.Context, concurrency int) (generations []records.Generation, err error) {
	prompts := len(v.request.Prompts)
	answers := make([]*completions.Answer, v.request.Repeat*prompts)
	starts := v.batches(concurrency)
	for i := 1; i < len(starts) && err == nil; i++ {
		err = v.send(ctx, answers, starts[i-1], starts[i], concurrency)
		v.gauges.read(ctx, starts[i])
		if v.watch != nil && v.watch.Replays && err == nil {
			v.gauges.replays.await(ctx, replaysDue(answers[starts[i-1]:starts[i]]))
		}
		if v.watch != nil && err == nil && ctx.Err() != nil { // it was stopped before this wave's counts could be read
			clear(answers[starts[i-1]:starts[i]])
			err = context.Cause(ctx)
		}
		if v.isOutOfTime() {
			break
		}
	}

	filled := map[string][]int32{} // so that equal answers cost one further request
	for i, answer := range answers {
		if answer == nil {
			continue
		}
		if answer.HasGaps() {
			key := fmt.Sprintf("%d %v %s", i%prompts, answer.Tokens, answer.Text)
			if _, known := filled[key]; !known {
				err = cmp.Or(err, v.FillGaps(ctx, v.completion(i%prompts), answer))
				filled[key] = answer.Tokens
			}
			answer.Tokens = filled[key]
		}
		g, bad := v.generation(answer, i/prompts, i%prompts)
		if bad != nil {
			return generations, cmp.Or(err, fmt.Errorf("repeat %d of prompt %d: %w", g.Repeat, g.Prompt, bad))
		}
		generations = append(generations, g)
	}
	if !v.request.Timed {
		v.gauges.note(generations, starts)
	}
	return generations, err
}

// replaysDue returns the fewest that a sound engine has for some answers: one for each piece of the longest, but for the
// prefill's and two eager steps.
func replaysDue(answers []*completions.Answer) (due int) {
	for _, answer := range answers {
		due = max(due, answer.Events-3)
	}
	return due
}

func (v visit) generation(a *completions.Answer, repeat, prompt int) (records.Generation, error) {
	if a.Finish == records.FullContext && a.Count == 0 {
		return records.Generation{Repeat: repeat, Prompt: prompt, FinishReason: a.Finish}, nil
	}
	since := func(t time.Time) float64 { return t.Sub(v.began).Seconds() }
	g := records.Generation{
		Repeat: repeat, Prompt: prompt, Tokens: a.Tokens, Text: new(textfile.Spelled(string(a.Text))), Top: a.Top, FinishReason: a.Finish,
		Stream: &records.Stream{Sent: since(a.Sent), First: since(a.First), Last: since(a.Last), Events: a.Events, FirstCount: a.FirstCount},
		Asked:  a.Sent, PromptTokens: a.PromptCount,
	}
	switch asked := v.request.TokensFor(prompt); {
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
	return checked(g, v.request.TokensFor(prompt))
}

// forced feeds the server each prompt's forced tokens, one request at a time. If it cannot be fed, it goes its own way.
func (v visit) forced(ctx context.Context) (generations []records.Generation, err error) {
	for i, prompt := range v.request.Prompts {
		began := time.Now()
		picks, top, err := v.Force(ctx, v.completion(i), prompt.Force)
		if err != nil {
			return generations, fmt.Errorf("prompt %d: %w", i, err)
		}
		if picks == nil {
			return v.free(ctx, 1)
		}
		generations = append(generations, records.Generation{Prompt: i, Tokens: picks, Top: top, Forced: true, DecodeSeconds: time.Since(began).Seconds()})
		if v.isOutOfTime() {
			break
		}
	}
	return generations, nil
}
