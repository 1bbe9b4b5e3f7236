package bench

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/capbench/capbench/records"
)

// recordMetrics gives the verdict's figures. Each carries the verdict, so that no dashboard need show the speed of a
// failed campaign as a result, and none has the campaign's id, so that nightly runs make one series.
func recordMetrics(ctx context.Context, meter metric.Meter, e *records.Entry) {
	if e.Verdict == nil {
		return
	}
	// Making an instrument fails only for a malformed name.
	speed, _ := meter.Float64Gauge("capbench.tok_s", metric.WithUnit("{token}/s"), metric.WithDescription("Decode speed: the median of an arm's legs"))
	rate, _ := meter.Float64Gauge("capbench.rate", metric.WithUnit("1/s"), metric.WithDescription("Speed in a task that makes no tokens, in capbench.unit"))
	replays, _ := meter.Int64Gauge("capbench.replays", metric.WithUnit("{replay}"), metric.WithDescription("Graph replays: the fewest in any timed leg"))
	ratio, _ := meter.Float64Gauge("capbench.ratio", metric.WithUnit("1"), metric.WithDescription("An arm's speed over a baseline's"))

	c, about := &e.Campaign, map[string]metric.MeasurementOption{}
	for _, arm := range c.Arms {
		about[arm.Name] = metric.WithAttributes(
			attribute.String("capbench.campaign", c.Name), attribute.String("capbench.arm", arm.Name), attribute.String("capbench.verdict", string(e.Verdict.Status)),
			attribute.String("capbench.model", c.ModelOf(arm).Name), attribute.String("capbench.device", c.DeviceOf(arm).Name),
			attribute.Int("capbench.max_tokens", c.Workloads[0].MaxTokens),
		)
	}
	for _, arm := range e.Verdict.Arms {
		if arm.TokensPerSecond != nil && !c.Simulated() {
			speed.Record(ctx, *arm.TokensPerSecond, about[arm.Name])
		}
		if arm.Rate != nil && !c.Simulated() {
			rate.Record(ctx, *arm.Rate, about[arm.Name], metric.WithAttributes(attribute.String("capbench.unit", e.Verdict.Unit)))
		}
		if arm.Replays != nil {
			replays.Record(ctx, int64(*arm.Replays), about[arm.Name])
		}
	}
	for _, pair := range e.Verdict.Comparisons {
		if pair.Ratio != nil {
			ratio.Record(ctx, *pair.Ratio, about[pair.Arm], metric.WithAttributes(attribute.String("capbench.baseline", pair.Baseline)))
		}
	}
}
