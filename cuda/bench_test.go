package cuda

import (
	"fmt"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/testkit"
)

var benchmarked = []string{"qwen3-0.6b", "qwen3-4b", "mistral-7b", "qwen3-30b-a3b"}

// BenchmarkBatch decodes 128 tokens after 32, for each of so many requests.
func BenchmarkBatch(b *testing.B) {
	for _, preset := range benchmarked {
		for _, requests := range []int{1, 8, 32, 64} {
			b.Run(fmt.Sprintf("%s/%d", preset, requests), func(b *testing.B) {
				backendtest.BenchmarkBatch(b, device(b), testkit.Model(b, "seeded:"+preset), requests)
			})
		}
	}
}

// BenchmarkOptOut takes turns between pinned and pageable memory for the logits.
func BenchmarkOptOut(b *testing.B) {
	const tokens = 128
	model := testkit.Model(b, "seeded:qwen3-0.6b")
	session := backendtest.Open(b, device(b), model, devices.Options{Positions: 32 + tokens})
	seconds := map[string]float64{}
	decoders := map[string]*capture.Decoder{
		"pinned":   capture.NewDecoder(session, capture.OptOut, model.Config.Vocabulary),
		"pageable": capture.NewDecoder(struct{ devices.Session }{session}, capture.OptOut, model.Config.Vocabulary),
	}
	for b.Loop() {
		for memory, decoder := range decoders {
			g, err := decoder.Generate(backendtest.Prompt(32), tokens, nil)
			testkit.Must(b, err)
			seconds[memory] += g.Decode.Seconds()
		}
	}
	for memory, total := range seconds {
		b.ReportMetric(float64(b.N*(tokens-1))/total, memory+"-tok/s")
	}
}

func BenchmarkPrefill(b *testing.B) {
	const tokens = 4096
	for _, preset := range benchmarked {
		b.Run(preset, func(b *testing.B) {
			session := backendtest.Open(b, device(b), testkit.Model(b, "seeded:"+preset), devices.Options{Positions: tokens})
			testkit.Must(b, session.Prefill(backendtest.Prompt(tokens)))
			for b.Loop() {
				testkit.Must(b, session.Prefill(backendtest.Prompt(tokens)))
			}
			b.ReportMetric(tokens*float64(b.N)/b.Elapsed().Seconds(), "tok/s")
		})
	}
}
