package tenstorrent

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

func rowOf(t *models.Tensor, row int) []float64 {
	values := make([]float64, t.Shape[len(t.Shape)-1])
	for i := range values {
		values[i] = float64(bf16.At(t.Data, row*len(values)+i))
	}
	return values
}

func product(t *models.Tensor, x []float64) []float64 {
	y := make([]float64, t.Shape[0])
	for row := range y {
		y[row] = floats.Dot(rowOf(t, row), x)
	}
	return y
}

func normalised(x []float64, weight *models.Tensor, eps float64) []float64 {
	y := floats.MulTo(make([]float64, len(x)), x, rowOf(weight, 0))
	floats.Scale(1/math.Sqrt(floats.Dot(x, x)/float64(len(x))+eps), y)
	return y
}

// rotated normalises each head, if the family does, and turns it.
func rotated(c models.Config, x []float64, weight *models.Tensor, position int) (heads [][]float64) {
	for head := range slices.Chunk(slices.Clone(x), c.HeadSize) {
		if weight != nil {
			head = normalised(head, weight, float64(c.NormEps))
		}
		half := c.HeadSize / 2
		for i := range half {
			sin, cos := math.Sincos(float64(position) * math.Pow(ropeTheta, -float64(i)/float64(half)))
			head[i], head[i+half] = head[i]*cos-head[i+half]*sin, head[i+half]*cos+head[i]*sin
		}
		heads = append(heads, head)
	}
	return heads
}

// inFloat64 returns the taps of a one-layer model for the prompt's last token.
func inFloat64(model *models.Model, prompt []int32) map[string][]float64 {
	c, layer, eps := model.Config, model.Weights.Layers[0], float64(model.Config.NormEps)
	var x, normed, key, value []float64
	var keys [][][]float64
	var values [][]float64
	for position, token := range prompt {
		x = rowOf(model.Weights.Embedding, int(token))
		normed = normalised(x, layer.AttentionNorm, eps)
		key, value = product(layer.Key, normed), product(layer.Value, normed)
		keys, values = append(keys, rotated(c, key, layer.KeyNorm, position)), append(values, value)
	}
	query := product(layer.Query, normed)
	attended := make([]float64, len(query))
	for head, q := range rotated(c, query, layer.QueryNorm, len(prompt)-1) {
		shared, total := head/(c.Heads/c.KVHeads), 0.0
		sum := attended[head*c.HeadSize:][:c.HeadSize]
		for position := range prompt {
			weight := math.Exp(floats.Dot(q, keys[position][shared]) / math.Sqrt(float64(c.HeadSize)))
			floats.AddScaled(sum, weight, values[position][shared*c.HeadSize:][:c.HeadSize])
			total += weight
		}
		floats.Scale(1/total, sum)
	}
	middle := product(layer.Output, attended)
	floats.Add(middle, x)
	normed = normalised(middle, layer.MLPNorm, eps)
	gated := product(layer.MLPs[0].Up, normed)
	for i, gate := range product(layer.MLPs[0].Gate, normed) {
		gated[i] *= gate / (1 + math.Exp(-gate))
	}
	last := product(layer.MLPs[0].Down, gated)
	floats.Add(last, middle)
	return map[string][]float64{
		"embedding": x, "layers.0.qkv_proj": slices.Concat(query, key, value), "layers.0.attention": attended,
		"layers.0.o_proj": middle, "layers.0.gate_up_proj": gated, "layers.0.down_proj": last,
		"logits": product(model.Weights.Head, normalised(last, model.Weights.FinalNorm, eps)),
	}
}

// holdToFloat64 bounds each tap's error as a share of its length. It bounds each tap's scale more tightly, because a
// sum that loses a little at every turn shrinks the whole result, which rounding does not.
func holdToFloat64(t *testing.T, session devices.Session, model *models.Model, prompt []int32, bound float64) {
	t.Helper()
	testkit.Must(t, session.Prefill(prompt))
	taps, err := session.(devices.Tapper).Taps()
	testkit.Must(t, err)
	reference := inFloat64(model, prompt)
	for _, tap := range taps {
		want, got := reference[tap.Name], make([]float64, len(tap.Values))
		for i, value := range tap.Values {
			got[i] = float64(value)
		}
		off, scale := floats.Distance(got, want, 2)/floats.Norm(want, 2), floats.Dot(got, want)/floats.Dot(want, want)
		t.Logf("%d tokens, %s: off by %.2f%%, scaled by %.4f", len(prompt), tap.Name, 100*off, scale)
		if !(off <= bound && math.Abs(scale-1) <= bound/3) {
			t.Errorf("%s is too far off", tap.Name)
		}
	}
}
