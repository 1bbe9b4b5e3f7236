package cuda

import (
	"math"
	"slices"
	"testing"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/testkit"
)

// Single steps keep a product's input in float32, so they show what BF16 costs a prompt and a batch together.
func TestGPURoundingCostsSmolLM2Little(t *testing.T) {
	const steps, bucket = 64, 8
	model := testkit.SmolLM2(t)
	expected := testkit.ReadJSON[struct{ Cases []struct{ Prompt []int32 } }](t, testkit.Data(t, "smollm2", "tokens.json"))
	session := backendtest.Open(t, device(t), model, devices.Options{Positions: 400})
	batch := backendtest.OpenBatch(t, device(t), model, 400, bucket)
	exact, rounded := make([]float32, model.Config.Vocabulary), make([]float32, model.Config.Vocabulary)
	var divergences []float64
	for _, c := range expected.Cases {
		testkit.Must(t, session.Prefill(c.Prompt[:1]))
		for position := 1; position < len(c.Prompt); position++ {
			testkit.Must(t, session.Feed(c.Prompt[position], position))
			testkit.Must(t, session.Forward())
		}
		testkit.Must(t, batch.Join(0, c.Prompt))
		testkit.Must(t, batch.Seat([]int{0}))
		for step := range steps {
			testkit.Must(t, session.Logits(exact))
			testkit.Must(t, batch.Logits(rounded, 0))
			divergences = append(divergences, divergence(exact, rounded))
			next := int32(slices.Index(exact, slices.Max(exact)))
			testkit.Must(t, session.Feed(next, len(c.Prompt)+step))
			testkit.Must(t, session.Forward())
			testkit.Must(t, batch.Forward(bucket, []int32{next}))
		}
	}
	var mean float64
	for _, kl := range divergences {
		mean += kl / float64(len(divergences))
	}
	t.Logf("KL over %d steps: mean %.1e, largest %.1e", len(divergences), mean, slices.Max(divergences))
	if !(mean > 0 && mean <= 1e-3 && slices.Max(divergences) <= 1e-2) {
		t.Error("want a mean over 0 and up to 1e-3, and none over 1e-2")
	}
}

// divergence returns the KL divergence of the softmax of other from that of logits, in nats.
func divergence(logits, other []float32) float64 {
	var total, otherTotal, gap float64
	for i := range logits {
		weight := math.Exp(float64(logits[i]))
		total += weight
		otherTotal += math.Exp(float64(other[i]))
		gap += weight * float64(logits[i]-other[i])
	}
	return gap/total + math.Log(otherTotal/total)
}
