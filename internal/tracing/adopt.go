package tracing

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The most that is taken from one leg.
const (
	maxSpansBytes = 16 << 20
	maxLegSpans   = 20_000
)

// ReadSpans returns the sound spans that an engine wrote. The error describes the first line that is not.
func ReadSpans(r io.Reader) (spans []Span, first error) {
	lines := bufio.NewScanner(io.LimitReader(r, maxSpansBytes))
	lines.Buffer(nil, maxSpansBytes+1)
	for number := 1; lines.Scan() && len(spans) < maxLegSpans; number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		var span Span
		if len(line) > 0 && json.Unmarshal(line, &span) == nil && span.sound() {
			spans = append(spans, span)
		} else if len(line) > 0 && first == nil {
			first = fmt.Errorf("line %d of %s is not a span: give name, and start_ns and end_ns as whole numbers in order", number, spansVariable)
		}
	}
	return spans, first
}

func (s Span) sound() bool {
	return s.Name != "" && s.Start > 0 && s.End >= s.Start && !slices.ContainsFunc(s.Children, func(child Span) bool { return !child.sound() })
}

// Adopt puts another process's spans into the trace. Their text goes through hide, which takes out secrets.
func (s *Session) Adopt(leg context.Context, spans []Span, hide func(string) string) {
	room := maxLegSpans
	var adopt func(parent context.Context, span Span)
	adopt = func(parent context.Context, span Span) {
		room--
		if room < 0 {
			return
		}
		ctx, started := s.Tracer.Start(parent, hide(span.Name), trace.WithTimestamp(time.Unix(0, span.Start)), trace.WithAttributes(attributes(span.Attributes, hide)...))
		for _, child := range span.Children {
			adopt(ctx, child)
		}
		started.End(trace.WithTimestamp(time.Unix(0, span.End)))
	}
	for _, span := range spans {
		parent := propagation.TraceContext{}.Extract(leg, propagation.MapCarrier{"traceparent": span.Parent})
		if trace.SpanContextFromContext(parent).TraceID() != trace.SpanContextFromContext(leg).TraceID() {
			parent = leg
		}
		adopt(parent, span)
	}
}

func attributes(values map[string]any, hide func(string) string) (list []attribute.KeyValue) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key := attribute.Key(hide(name))
		switch value := values[name].(type) {
		case bool:
			list = append(list, key.Bool(value))
		case int:
			list = append(list, key.Int(value))
		case float64:
			if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
				list = append(list, key.Int64(int64(value)))
			} else {
				list = append(list, key.Float64(value))
			}
		default:
			list = append(list, key.String(hide(fmt.Sprint(value))))
		}
	}
	return list
}
