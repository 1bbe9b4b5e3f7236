package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/reports"
)

// BenchmarkHarness sets a whole campaign, from capbench's own start to its last output, against starting the same
// engine as often with nothing around it.
func BenchmarkHarness(b *testing.B) {
	const legs = 18
	file := writeCampaign(b, "c.yaml", "{device: cpu, command: ENGINE, arms: [a, b, c]}")
	for _, name := range []string{"plain", "traced"} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			args := []string{"run", file, "--record", dir}
			if name == "traced" {
				startReceiver(b, "http/protobuf")
				args = append(args, "--trace", filepath.Join(dir, "timeline.json"))
			}
			request := testkit.Write(b, filepath.Join(dir, "request"), `{"max_tokens": 64, "repeat": 5, "prompts": [{}]}`)
			var added time.Duration
			for b.Loop() {
				began := time.Now()
				testkit.Must(b, capbenchProcess(b, args...).Run())
				added += time.Since(began)
				began = time.Now()
				for range legs {
					bare := exec.Command(self(b), scriptedEngine)
					bare.Env = append(os.Environ(), "CAPBENCH_REQUEST="+request, "CAPBENCH_RESULTS="+filepath.Join(dir, "results"))
					testkit.Must(b, bare.Run())
				}
				added -= time.Since(began)
			}
			b.ReportMetric(1000*added.Seconds()/float64(legs*b.N), "added-ms/leg")
		})
	}
}

// BenchmarkTracing pairs a traced leg of the built-in engine with a plain one, in alternating order. The model is the
// smallest, where a cost for each step would show most.
func BenchmarkTracing(b *testing.B) {
	file := writeCampaign(b, "c.yaml", fmt.Sprintf("{model: seeded:tiny, device: cpu, triples: 1, repeat: 9, arms: [{name: a, command: [%q, engine]}]}", self(b)))
	startReceiver(b, "http/protobuf")
	speed := func(traced bool) float64 {
		args := []string{"run", file, "--json", "--record", b.TempDir()}
		b.Setenv("OTEL_SDK_DISABLED", fmt.Sprint(!traced))
		if traced {
			args = append(args, "--trace", filepath.Join(b.TempDir(), "timeline.json"))
		}
		return *decode[reports.Summary](b, capbench(b, args...).exits(b, 0)).Arms[0].TokensPerSecond
	}
	var ratios []float64
	for b.Loop() {
		tracedFirst := len(ratios)%2 == 0
		ratio := speed(tracedFirst) / speed(!tracedFirst)
		if !tracedFirst {
			ratio = 1 / ratio
		}
		ratios = append(ratios, ratio)
	}
	testkit.ReportChange(b, ratios)
}
