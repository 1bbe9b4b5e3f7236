package cpu

import (
	"slices"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/testkit"
)

// BenchmarkDecode reports SmolLM2's share of the limit that a probe just before each generation gives.
func BenchmarkDecode(b *testing.B) {
	const promptTokens, newTokens = 32, 128
	model, meter := testkit.SmolLM2(b), host(b).(devices.BandwidthMeter)
	decoder := backendtest.Decoder(b, host(b), model, capture.Captured, promptTokens+newTokens)
	bytes := float64(model.BytesPerStep(promptTokens+newTokens/2, meter.CacheValueBytes()))
	var speeds, shares []float64
	for b.Loop() {
		bandwidth, err := meter.ReadBandwidth()
		testkit.Must(b, err)
		g, err := decoder.Generate(backendtest.Prompt(promptTokens), newTokens, nil)
		testkit.Must(b, err)
		speed := (newTokens - 1) / g.Decode.Seconds()
		speeds, shares = append(speeds, speed), append(shares, 100*speed*bytes/bandwidth)
	}
	b.ReportMetric(middle(speeds), "tok/s")
	b.ReportMetric(middle(shares), "%limit")
}

func BenchmarkBatch(b *testing.B) { backendtest.BenchmarkBatch(b, host(b), testkit.SmolLM2(b), 8) }

func BenchmarkPrefill(b *testing.B) {
	const tokens = 512
	session := backendtest.Open(b, host(b), testkit.SmolLM2(b), devices.Options{Positions: tokens})
	for b.Loop() {
		testkit.Must(b, session.Prefill(backendtest.Prompt(tokens)))
	}
	b.ReportMetric(tokens*float64(b.N)/b.Elapsed().Seconds(), "tok/s")
}

func middle(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
