package capture

import (
	"cmp"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/tracing"
)

// maxTracedSteps keeps a timeline small enough to open.
const maxTracedSteps = 1024

// marks are the times that a generation takes for its own figures. Spans are made from them afterwards, so tracing
// adds nothing to a decode loop.
type marks struct {
	prefill, decode    time.Time
	capture, captureTo time.Time // zero unless it recorded the graph
}

func (g Generation) spans(repeat, prompt, promptTokens int) []tracing.Span {
	spans := []tracing.Span{tracing.NewSpan("prefill", g.began.prefill, g.began.prefill.Add(g.Prefill), map[string]any{
		"capbench.repeat": repeat, "capbench.prompt": prompt, "capbench.tokens": promptTokens,
	})}
	if !g.began.capture.IsZero() {
		spans = append(spans, tracing.NewSpan("capture", g.began.capture, g.began.captureTo, nil))
	}
	return append(spans, tracing.NewSpan("decode", g.began.decode, g.began.decode.Add(g.Decode), map[string]any{
		"capbench.repeat": repeat, "capbench.prompt": prompt, "capbench.tokens": len(g.Tokens), "capbench.replays": g.Replays,
	}))
}

// traceSteps decodes the first prompt once more, waiting for the device after every step. That could hide a race
// between steps, so it is done apart from the generations that are judged, and after them.
func (d *Decoder) traceSteps(request protocol.Request, log *tracing.Log) error {
	prompt := request.Prompts[0].IDs
	if err := d.session.Prefill(prompt); err != nil {
		return err
	}
	type phase struct {
		name string
		do   func() error
	}
	wait := phase{"wait", func() error {
		_, _, err := d.session.Tokens()
		return err
	}}
	position, token := len(prompt), int32(0)
	pick := phase{"pick", func() error {
		token = op.Best(d.logits, 0).Token()
		return nil
	}}
	fetch := phase{"fetch logits", func() error { return d.session.Logits(d.logits) }}
	var phases []phase
	switch d.loop {
	case Default:
		phases = []phase{{"launch", d.session.Step}, wait}
	case Captured:
		phases = []phase{{"replay", d.graph.Replay}, wait}
	case OptOut:
		phases = []phase{{"feed", func() error { return d.session.Feed(token, position) }}, {"launch", d.session.Forward}, fetch, pick}
		if err := cmp.Or(fetch.do(), pick.do()); err != nil {
			return err
		}
	}

	began := time.Now()
	var steps []tracing.Span
	for step := 1; step < min(request.TokensFor(0), maxTracedSteps+1); step, position = step+1, position+1 {
		span := tracing.Span{Name: "step", Attributes: map[string]any{"capbench.step": step}}
		for _, p := range phases {
			from := time.Now()
			if err := p.do(); err != nil {
				return err
			}
			span.Children = append(span.Children, tracing.NewSpan(p.name, from, time.Now(), nil))
		}
		span.Start, span.End = span.Children[0].Start, span.Children[len(phases)-1].End
		steps = append(steps, span)
	}
	log.Add(tracing.NewSpan("steps", began, time.Now(), nil, steps...))
	return nil
}
