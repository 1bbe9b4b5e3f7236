package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/capbench/capbench/internal/tracing"
	"github.com/capbench/capbench/records"
)

// A campaignTrace is the spans of one run that are still open.
type campaignTrace struct {
	*tracing.Session
	triple    trace.Span // nil outside a triple
	number    int        // that triple's
	lastEnded time.Time  // when the last leg did
	stepped   map[string]bool
}

type campaignTraceKey struct{}

// traceCampaign starts the campaign's span, if the context is traced. The function ends it and records the metrics.
func (r *run) traceCampaign(ctx context.Context) (context.Context, func()) {
	session := tracing.From(ctx)
	if session == nil {
		return ctx, func() {}
	}
	c := &r.entry.Campaign
	t := &campaignTrace{Session: session, stepped: map[string]bool{}}
	ctx, span := t.Tracer.Start(context.WithValue(ctx, campaignTraceKey{}, t), "campaign", trace.WithAttributes(
		attribute.String("capbench.id", r.entry.ID), attribute.String("capbench.campaign", c.Name), attribute.String("capbench.mode", string(c.Mode)),
		attribute.String("capbench.model", c.Model.Name), attribute.String("capbench.device", c.Device.Name),
	))
	return ctx, func() {
		t.endTriple()
		status := r.entry.Status()
		span.SetAttributes(attribute.String("capbench.verdict", string(status)))
		if status != records.Clean {
			span.SetStatus(codes.Error, "the campaign is "+string(status))
		}
		span.End()
		recordMetrics(ctx, t.Meter, r.entry)
	}
}

func (t *campaignTrace) endTriple() {
	if t.triple != nil {
		t.triple.End(trace.WithTimestamp(t.lastEnded))
		t.triple, t.number = nil, 0
	}
}

// traceLeg starts a leg's span, and its triple's. Call the function once the leg is whole.
func (r *run) traceLeg(ctx context.Context, job legJob, leg *records.Leg) (context.Context, func()) {
	t, traced := ctx.Value(campaignTraceKey{}).(*campaignTrace)
	if !traced {
		return ctx, func() {}
	}
	if leg.Triple == 0 || leg.Triple != t.number {
		t.endTriple()
		t.Idle() // never inside a triple, whose legs should follow each other closely
		t.number = leg.Triple
		if leg.Triple > 0 {
			_, t.triple = t.Tracer.Start(ctx, "triple", trace.WithTimestamp(wallClock()), trace.WithAttributes(attribute.Int("capbench.triple", leg.Triple)))
		}
	}
	if t.triple != nil {
		ctx = trace.ContextWithSpan(ctx, t.triple)
	}
	ctx, span := t.Tracer.Start(ctx, "leg", trace.WithTimestamp(wallClock()), trace.WithAttributes(
		attribute.String("capbench.arm", leg.Arm), attribute.String("capbench.workload", leg.Workload), attribute.Int("capbench.leg", leg.Number),
		attribute.Int("capbench.attempt", leg.Attempt), attribute.Bool("capbench.timed", leg.Triple > 0), attribute.String("capbench.log", leg.Log),
	))
	steps := t.Steps && leg.Triple == 0 && job.counted == nil && !t.stepped[leg.Arm] // a witness would count the extra steps
	t.stepped[leg.Arm] = t.stepped[leg.Arm] || steps
	spansFile := filepath.Join(r.scratch, fmt.Sprintf("leg%d.spans", leg.Number))

	return tracing.ForLeg(ctx, spansFile, steps), func() {
		t.Adopt(ctx, r.engineSpans(spansFile, leg), r.secrets.Hide)
		if leg.Error != "" {
			span.SetStatus(codes.Error, leg.Error)
		}
		t.lastEnded = wallClock()
		span.End(trace.WithTimestamp(t.lastEnded))
	}
}

// wallClock leaves out the monotonic reading, which another process does not share.
func wallClock() time.Time { return time.Now().Round(0) }

func (r *run) engineSpans(path string, leg *records.Leg) []tracing.Span {
	file, err := os.Open(path)
	if err != nil {
		return placeSpans(leg)
	}
	defer os.Remove(path)
	defer file.Close()
	spans, err := tracing.ReadSpans(file)
	if err != nil && leg.Error == "" {
		r.env.Progress.Note(fmt.Sprintf("warning: leg %d: %v", leg.Number, err))
	}
	return spans
}

// placeSpans stands in for an engine that reports durations but no spans. Their lengths are its own, and their
// starts are estimates: end to end from the start of the leg, or for a server by when its answers arrived.
func placeSpans(leg *records.Leg) (spans []tracing.Span) {
	add := func(name string, from, seconds float64, g *records.Generation) {
		if seconds <= 0 {
			return
		}
		attributes := map[string]any{"capbench.estimated_start": true}
		if g != nil {
			attributes["capbench.repeat"], attributes["capbench.prompt"] = g.Repeat, g.Prompt
		}
		at := func(seconds float64) time.Time {
			return leg.Started.Add(time.Duration(min(seconds, leg.Seconds) * float64(time.Second)))
		}
		spans = append(spans, tracing.NewSpan(name, at(from), at(from+seconds), attributes))
	}
	elapsed := 0.0
	for i := range leg.Generations {
		g := &leg.Generations[i]
		add("load", elapsed, g.LoadSeconds, nil)
		elapsed += g.LoadSeconds
		switch {
		case g.Calls != nil && g.Stream != nil:
			add("request", elapsed+g.Stream.Sent, g.DecodeSeconds, g)
			continue
		case g.Calls != nil:
			add("calls", elapsed, g.DecodeSeconds, g)
			elapsed += g.DecodeSeconds
			continue
		case g.Stream != nil:
			add("prefill", elapsed+g.Stream.Sent, g.Stream.First-g.Stream.Sent, g)
			add("decode", elapsed+g.Stream.First, g.Stream.Last-g.Stream.First, g)
			continue
		}
		if !g.IncludesPrefill {
			add("prefill", elapsed, g.PrefillSeconds, g)
			elapsed += g.PrefillSeconds
		}
		add("decode", elapsed, g.DecodeSeconds, g)
		elapsed += g.DecodeSeconds
	}
	return spans
}
