// Package tracing joins a campaign and its legs' processes into one OpenTelemetry trace.
//
// A leg's process is given TRACEPARENT, and a file in which to leave its spans: see [Log]. It then needs no
// exporter, so nothing is sent while its clock runs, and a dead collector is waited for by one process only.
package tracing

import (
	"context"
	"os"
	"strings"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The variables that a leg's process gets beside TRACEPARENT.
const (
	spansVariable = "CAPBENCH_SPANS"
	stepsVariable = "CAPBENCH_SPANS_STEPS"
)

// A Session is where one invocation's spans and metrics go.
type Session struct {
	Tracer trace.Tracer
	Meter  metric.Meter
	// Steps asks for each step of one untimed leg of every arm.
	Steps bool
	// Idle is called when no clock is running and a pause would do no harm.
	Idle func()
}

type (
	sessionKey   struct{}
	variablesKey struct{}
)

// With returns a context that is traced, below the span in this process's own TRACEPARENT if there is one.
func With(ctx context.Context, session *Session) context.Context {
	parent := propagation.MapCarrier{"traceparent": os.Getenv("TRACEPARENT"), "tracestate": os.Getenv("TRACESTATE")}
	return context.WithValue(propagation.TraceContext{}.Extract(ctx, parent), sessionKey{}, session)
}

// From returns nil if the context is not traced.
func From(ctx context.Context) *Session {
	session, _ := ctx.Value(sessionKey{}).(*Session)
	return session
}

// ForLeg returns a context whose [Variables] put a process below its current span, and have it write to spansFile.
func ForLeg(ctx context.Context, spansFile string, steps bool) context.Context {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	var variables []string
	for key, value := range carrier {
		variables = append(variables, strings.ToUpper(key)+"="+value)
	}
	if trace.SpanFromContext(ctx).IsRecording() {
		variables = append(variables, spansVariable+"="+spansFile)
		if steps {
			variables = append(variables, stepsVariable+"=1")
		}
	}
	return context.WithValue(ctx, variablesKey{}, variables)
}

// Variables returns what a leg's process must be given in order to join the trace, as NAME=value.
func Variables(ctx context.Context) []string {
	variables, _ := ctx.Value(variablesKey{}).([]string)
	return variables
}
