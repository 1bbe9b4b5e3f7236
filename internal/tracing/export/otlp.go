package export

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// spansPerRequest stays well under the 4 MB that a collector takes by default.
const spansPerRequest = 2000

// A protocol is how one signal is sent. The exporters read the rest of the OTEL_ variables themselves.
type protocol string

const (
	overHTTP protocol = "http"
	overGRPC protocol = "grpc"
)

// protocolFor returns "" unless the variables name a place to send TRACES or METRICS to. The exporters would fall
// back on localhost, for a missing endpoint and for one that they cannot read. An error is only a warning.
func protocolFor(signal string) (protocol, error) {
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }
	setting := func(suffix string) (name string) {
		name = "OTEL_EXPORTER_OTLP_" + signal + "_" + suffix
		if word(name) == "" {
			return "OTEL_EXPORTER_OTLP_" + suffix
		}
		return name
	}
	endpoint, exporters := setting("ENDPOINT"), strings.Fields(strings.ReplaceAll(word("OTEL_"+signal+"_EXPORTER"), ",", " "))
	if word(endpoint) == "" || word("OTEL_SDK_DISABLED") == "true" || len(exporters) > 0 && !slices.Contains(exporters, "otlp") {
		return "", nil
	}
	if address, err := url.Parse(word(endpoint)); err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return "", fmt.Errorf("%s is not a URL, so nothing is sent there: write it like http://localhost:4318", endpoint)
	}
	switch name := setting("PROTOCOL"); word(name) {
	case "", "http/protobuf":
		return overHTTP, nil
	case "http/json":
		if signal == "METRICS" {
			return overHTTP, fmt.Errorf("%s is http/json, which only traces can be sent in, so metrics go as protobuf: set OTEL_METRICS_EXPORTER=none if the collector cannot read that", name)
		}
		return overHTTP, nil
	case "grpc":
		return overGRPC, nil
	default:
		return "", fmt.Errorf("%s is %.40q, so nothing is sent: use http/protobuf or grpc", name, word(name))
	}
}

// sendSpans returns those that did not arrive. An exporter lives for one call, because an open gRPC connection wakes
// up by itself. It does not retry, because its first wait is longer than the collector is given.
func (p protocol) sendSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) (left []sdktrace.ReadOnlySpan, err error) {
	var exporter sdktrace.SpanExporter
	if p == overGRPC {
		exporter, err = otlptracegrpc.New(ctx, otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{}))
	} else {
		exporter, err = otlptracehttp.New(ctx, otlptracehttp.WithRetry(otlptracehttp.RetryConfig{}))
	}
	if err != nil {
		return spans, err
	}
	defer func() { _ = exporter.Shutdown(ctx) }() // it holds nothing unsent
	for batch := range slices.Chunk(spans, spansPerRequest) {
		if err := exporter.ExportSpans(ctx, batch); err != nil {
			return spans, err
		}
		spans = spans[len(batch):]
	}
	return nil, nil
}

func (p protocol) sendMetrics(ctx context.Context, metrics *metricdata.ResourceMetrics) (err error) {
	var exporter sdkmetric.Exporter
	if p == overGRPC {
		exporter, err = otlpmetricgrpc.New(ctx, otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig{}))
	} else {
		exporter, err = otlpmetrichttp.New(ctx, otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{}))
	}
	if err != nil {
		return err
	}
	defer func() { _ = exporter.Shutdown(ctx) }()
	return exporter.Export(ctx, metrics)
}
