package backendtest

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

// RunBatches tests a [devices.Batcher] whose logits in a batch must be within tolerance of those of a request alone.
func RunBatches(t *testing.T, device devices.Device, tolerance float64, presets ...string) {
	for _, preset := range presets {
		model := testkit.Model(t, preset)
		t.Run("batched loops agree/"+preset, func(t *testing.T) { batchedLoopsAgree(t, device, model, tolerance) })
		t.Run("neighbours change no bit/"+preset, func(t *testing.T) { neighboursChangeNoBit(t, device, model) })
	}
	t.Run("misuse of a batch is an error", func(t *testing.T) { batchMisuseIsAnError(t, device) })
}

// Serve returns an engine's results for a request, in order.
func Serve(t testing.TB, engine capture.Engine, request protocol.Request) (results []protocol.Result) {
	t.Helper()
	testkit.Must(t, engine.Serve(t.Context(), request, func(r protocol.Result) error {
		results = append(results, r)
		return nil
	}))
	return results
}

// UnequalRequests fill so many slots, use some of them again, and drain.
func UnequalRequests(slots int) protocol.Request {
	request := protocol.Request{MaxTokens: 9, Repeat: 1, Concurrency: slots}
	for i := range slots + slots/2 {
		request.Prompts = append(request.Prompts, protocol.Prompt{IDs: Prompt(1 + i*7%19), MaxTokens: 9 - i*5%9})
	}
	return request
}

func batchedLoopsAgree(t *testing.T, device devices.Device, model *models.Model, tolerance float64) {
	request := UnequalRequests(35)
	request.Top = 2
	want := Serve(t, capture.Engine{Device: device, Model: model, Loop: capture.OptOut}, request)

	alone := request
	alone.Concurrency, alone.Top, alone.Prompts = 1, model.Config.Vocabulary, slices.Clone(request.Prompts)
	for i := range alone.Prompts {
		alone.Prompts[i].Force = want[i].Tokens
	}
	var worst float64
	for i, r := range Serve(t, capture.Engine{Device: device, Model: model, Loop: capture.Default}, alone) {
		for step, top := range r.Top {
			// The best logit is the same, and the batch's token is as good as the best.
			best := want[i].Top[step][0]
			for rank, logit := range top {
				if rank == 0 || logit.Token == best.Token {
					worst = max(worst, math.Abs(logit.Value-best.Value))
				}
			}
		}
	}
	t.Logf("largest difference from a request alone: %.1e", worst)
	if !(worst <= tolerance) {
		t.Errorf("logits in a batch are off by %g, want at most %g", worst, tolerance)
	}

	request.Top, request.Repeat = 0, 2
	for _, loop := range capture.Loops() {
		for _, r := range Serve(t, capture.Engine{Device: device, Model: model, Loop: loop}, request) {
			replays := 0
			if loop == capture.Captured {
				replays = request.TokensFor(r.Prompt) - 1
			}
			if tokens := want[r.Prompt].Tokens; len(tokens) != request.TokensFor(r.Prompt) || !slices.Equal(r.Tokens, tokens) || *r.Replays != replays || r.NonFinite {
				t.Errorf("%s, repeat %d of prompt %d: got %v with %d replays, want %v with %d", loop, r.Repeat, r.Prompt, r.Tokens, *r.Replays, tokens, replays)
			}
		}
	}
}

// OpenBatch opens a batch until the test ends.
func OpenBatch(t testing.TB, device devices.Device, model *models.Model, positions, slots int) devices.Batch {
	t.Helper()
	batch, err := device.(devices.Batcher).OpenBatch(model, devices.Options{Positions: positions}, slots)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, batch.Close()) })
	return batch
}

func neighboursChangeNoBit(t *testing.T, device devices.Device, model *models.Model) {
	const slots, steps = 40, 3
	batch := OpenBatch(t, device, model, 40, slots)
	for _, bucket := range []int{2, 8, 24, 40} {
		graph, err := batch.Capture(bucket)
		testkit.Must(t, err)
		var want []float32
		for _, c := range []struct{ requests, row int }{{1, 0}, {bucket, bucket - 1}, {bucket/2 + 1, 1}} {
			var seated []int
			for row := range c.requests {
				slot, prompt := (7*row+c.requests)%slots, Prompt(1+(row+c.row)%4)
				if row == c.row {
					prompt = Prompt(33)
				}
				testkit.Must(t, batch.Join(slot, prompt))
				seated = append(seated, slot)
			}
			testkit.Must(t, batch.Seat(seated))
			for range steps {
				testkit.Must(t, graph.Replay())
			}
			got := make([]float32, model.Config.Vocabulary)
			testkit.Must(t, batch.Logits(got, c.row))
			if want == nil {
				want = got
			}
			if !slices.Equal(got, want) || slices.Max(got) == slices.Min(got) {
				t.Errorf("bucket %d: in row %d of %d requests the logits begin %v, but with only padding %v", bucket, c.row, c.requests, got[:3], want[:3])
			}
		}
		testkit.Must(t, graph.Close())
	}
}

func batchMisuseIsAnError(t *testing.T, device devices.Device) {
	batch := OpenBatch(t, device, testkit.Model(t, "seeded:tiny"), 6, 3)
	refused := func(what string, err error) {
		if err == nil {
			t.Errorf("%s was accepted", what)
		}
	}
	refused("a step with nobody seated", batch.Step(1))
	refused("a slot that is not there", batch.Join(3, Prompt(2)))
	refused("a prompt longer than a slot", batch.Join(0, Prompt(7)))
	testkit.Must(t, cmp.Or(batch.Join(0, Prompt(5)), batch.Join(2, Prompt(2)), batch.Seat([]int{0, 1})))
	refused("a step of an empty slot", batch.Step(2))
	refused("a slot with two rows", batch.Seat([]int{2, 2}))
	testkit.Must(t, batch.Seat([]int{2, 0}))
	refused("too small a bucket", batch.Step(1))
	refused("a size that is no bucket", batch.Step(3))
	refused("too large a bucket", batch.Step(8))
	refused("too few tokens", batch.Forward(2, []int32{1}))
	refused("an id outside the vocabulary", batch.Forward(2, []int32{1, 256}))
	refused("feeding an id outside the vocabulary", batch.Feed(0, -1))
	refused("part of a row of logits", batch.Logits(make([]float32, 255), 0))
	refused("a row of logits that is not there", batch.Logits(make([]float32, 256), 4))
	testkit.Must(t, batch.Step(4))
	refused("a step past one request's last position", batch.Step(4))
}

// BenchmarkBatch reports the total speed of so many captured requests, for 128 tokens after 32.
func BenchmarkBatch(b *testing.B, device devices.Device, model *models.Model, requests int) {
	request := protocol.Request{MaxTokens: 128, Repeat: b.N, Concurrency: requests}
	for i := range requests {
		prompt := Prompt(32)
		prompt[len(prompt)-1] = int32(i)
		request.Prompts = append(request.Prompts, protocol.Prompt{IDs: prompt})
	}
	results := Serve(b, capture.Engine{Device: device, Model: model, Loop: capture.Captured}, request)
	b.ReportMetric(float64(requests*(request.MaxTokens-1))/results[len(results)-1].DecodeSeconds, "tok/s")
}
