// Package export keeps an invocation's spans and metrics, and gives them to an OTLP collector and to a timeline
// file. Nothing of it runs in the background: it sends only when told that no clock is running.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/atomicfile"
	"github.com/capbench/capbench/internal/tracing"
)

const (
	scope = "github.com/capbench/capbench"

	// A collector gets patience twice at most: after one failure it is tried again only at the end.
	patience = 2 * time.Second
	// sendEvery is how stale a collector's view of a long campaign may get.
	sendEvery = 30 * time.Second

	maxSpans = 200_000 // in memory at once
)

// Options say what is wanted beyond what the OTEL_ variables ask for.
type Options struct {
	Timeline string // the file to write for Perfetto, if any
	Version  string
	Note     func(text string)
}

// An Exporter is one invocation's tracing.
type Exporter struct {
	Session tracing.Session

	options         Options
	traces, metrics protocol // "" if they are not sent
	reader          *sdkmetric.ManualReader
	sent            time.Time
	failed          bool

	mutex        sync.Mutex
	unsent, kept []sdktrace.ReadOnlySpan // for the collector, and for the timeline
	dropped      int
}

// Start returns nil if there is neither a timeline to write nor a collector to send to.
func Start(ctx context.Context, options Options) (*Exporter, error) {
	e := &Exporter{options: options, reader: sdkmetric.NewManualReader(), sent: time.Now()}
	var tracesErr, metricsErr error
	e.traces, tracesErr = protocolFor("TRACES")
	e.metrics, metricsErr = protocolFor("METRICS")
	if tracesErr != nil {
		options.Note("warning: " + tracesErr.Error())
	}
	if metricsErr != nil && (tracesErr == nil || metricsErr.Error() != tracesErr.Error()) {
		options.Note("warning: " + metricsErr.Error())
	}
	if options.Timeline == "" && e.traces == "" && e.metrics == "" {
		return nil, nil
	}
	if err := checkWritable(options.Timeline); err != nil {
		return nil, problem.BadInput("cannot write the timeline (%w): give --trace a new file in a folder that you can write to", err)
	}

	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { options.Note("warning: OpenTelemetry: " + err.Error()) }))
	// What it cannot read, it leaves out, and the providers report.
	service, _ := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "capbench"), attribute.String("service.version", options.Version)),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	traceOptions := []sdktrace.TracerProviderOption{sdktrace.WithResource(service), sdktrace.WithSpanProcessor(keeper{e})}
	if options.Timeline != "" {
		traceOptions = append(traceOptions, sdktrace.WithSampler(sdktrace.AlwaysSample()))
	}
	e.Session = tracing.Session{
		Tracer: sdktrace.NewTracerProvider(traceOptions...).Tracer(scope),
		Meter:  sdkmetric.NewMeterProvider(sdkmetric.WithResource(service), sdkmetric.WithReader(e.reader)).Meter(scope),
		Steps:  options.Timeline != "",
		Idle: func() {
			if !e.failed && time.Since(e.sent) >= sendEvery && ctx.Err() == nil {
				e.failed, e.sent = e.send(ctx) != nil, time.Now()
			}
		},
	}
	return e, nil
}

// checkWritable finds out now what would otherwise cost a night's timeline, and leaves an earlier file as it is.
func checkWritable(path string) error {
	if path == "" {
		return nil
	}
	// "capbench run --trace campaign.yaml" must not cost the campaign file.
	if info, err := os.Lstat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > 0 && !isTimeline(path)) {
		return fmt.Errorf("%s exists, and is not an earlier timeline", path)
	}
	trial := errors.New("only a trial")
	if err := atomicfile.Write(filepath.Clean(path), func(io.Writer) error { return trial }); !errors.Is(err, trial) {
		return err
	}
	return nil
}

// Finish sends what is left, even if the context has ended, and writes the timeline. Only the timeline can fail it.
func (e *Exporter) Finish(ctx context.Context) error {
	if err := e.send(context.WithoutCancel(ctx)); err != nil {
		e.options.Note(fmt.Sprintf("warning: the OTLP collector did not get everything (%v): check that it is up, and OTEL_EXPORTER_OTLP_ENDPOINT and _PROTOCOL", err))
	}
	if e.dropped > 0 {
		e.options.Note(fmt.Sprintf("warning: %d spans past the limit of %d were left out: trace a smaller campaign", e.dropped, maxSpans))
	}
	if len(e.kept) == 0 {
		return nil
	}
	if err := atomicfile.Write(filepath.Clean(e.options.Timeline), func(w io.Writer) error { return writeTimeline(w, e.kept) }); err != nil {
		return fmt.Errorf("writing the timeline: %w", err)
	}
	e.options.Note("The timeline is in " + e.options.Timeline + ": open it with Perfetto")
	return nil
}

// send gives up after patience. The spans that the collector did not take stay for the next time.
func (e *Exporter) send(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	metricsErr := make(chan error, 1)
	go func() {
		var collected metricdata.ResourceMetrics
		err := e.reader.Collect(ctx, &collected)
		if err == nil && e.metrics != "" && len(collected.ScopeMetrics) > 0 {
			err = e.metrics.sendMetrics(ctx, &collected)
		}
		metricsErr <- err
	}()
	e.mutex.Lock()
	defer e.mutex.Unlock()
	var err error
	if len(e.unsent) > 0 {
		e.unsent, err = e.traces.sendSpans(ctx, e.unsent)
	}
	return cmp.Or(err, <-metricsErr)
}

// keeper is the span processor.
type keeper struct{ *Exporter }

func (k keeper) OnEnd(span sdktrace.ReadOnlySpan) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	// The campaign's own spans end after their children, and hold the rest together.
	if max(len(k.unsent), len(k.kept)) >= maxSpans && !slices.Contains([]string{"campaign", "triple", "leg"}, span.Name()) {
		k.dropped++
		return
	}
	if k.traces != "" {
		k.unsent = append(k.unsent, span)
	}
	if k.options.Timeline != "" {
		k.kept = append(k.kept, span)
	}
}

func (keeper) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (keeper) Shutdown(context.Context) error                  { return nil }
func (keeper) ForceFlush(context.Context) error                { return nil }
