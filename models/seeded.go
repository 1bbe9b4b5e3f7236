package models

import (
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/splitmix"
)

const seededPrefix = "seeded:"

// DefaultPreset is the model that runs when none is named. It needs no download and little memory.
const DefaultPreset = seededPrefix + "small"

var presets = map[string]Config{
	"tiny":     {Family: Qwen3, Hidden: 128, MLP: 256, Layers: 2, Heads: 2, KVHeads: 1, HeadSize: 64, Vocabulary: 256},
	"tiny-moe": {Family: Qwen3MoE, Hidden: 128, MLP: 256, Layers: 2, Heads: 2, KVHeads: 1, HeadSize: 64, Vocabulary: 256, Experts: 4, ActiveExperts: 2},
	"small":    {Family: Qwen3, Hidden: 256, MLP: 768, Layers: 8, Heads: 4, KVHeads: 2, HeadSize: 64, Vocabulary: 4096},

	"qwen3-0.6b":    {Family: Qwen3, Hidden: 1024, MLP: 3072, Layers: 28, Heads: 16, KVHeads: 8, HeadSize: 128, Vocabulary: 151936, TiedHead: true},
	"qwen3-4b":      {Family: Qwen3, Hidden: 2560, MLP: 9728, Layers: 36, Heads: 32, KVHeads: 8, HeadSize: 128, Vocabulary: 151936, TiedHead: true},
	"mistral-7b":    {Family: Mistral, Hidden: 4096, MLP: 14336, Layers: 32, Heads: 32, KVHeads: 8, HeadSize: 128, Vocabulary: 32768, NormEps: 1e-5},
	"qwen3-30b-a3b": {Family: Qwen3MoE, Hidden: 2048, MLP: 768, Layers: 48, Heads: 32, KVHeads: 4, HeadSize: 128, Vocabulary: 151936, Experts: 128, ActiveExperts: 8},
}

// Presets lists the seeded models, by the names that [Open] takes.
func Presets() []string {
	names := slices.Sorted(maps.Keys(presets))
	for i := range names {
		names[i] = seededPrefix + names[i]
	}
	return names
}

// A Seed defines a tensor's values as a hash of its name and each index, so that any device can make them.
//
// Values come in fours. Group g takes element g of the SplitMix64 stream that starts from Key and cuts it into
// four signed 16-bit integers n, lowest first. Each value is (n + ½) × Step in float32, rounded to BF16.
type Seed struct {
	Key  uint64
	Step float32
}

// Fill writes the tensor's values from index first, a multiple of four, into dst.
func (s *Seed) Fill(dst []byte, first int64) {
	var hash uint64
	for i := range len(dst) / bf16.Size {
		if i%4 == 0 {
			hash = splitmix.At(s.Key, uint64(first+int64(i))/4)
		}
		bf16.Put(dst, i, (float32(int16(hash))+0.5)*s.Step)
		hash >>= 16
	}
}

func openPreset(name string) (*Model, error) {
	name = strings.ToLower(name)
	config, known := presets[strings.TrimPrefix(name, seededPrefix)]
	if !known {
		return nil, problem.BadInput("there is no preset %q: did you mean %s? The presets are %s",
			name, problem.Nearest(name, Presets()), strings.Join(Presets(), ", "))
	}
	config.Context, config.RopeTheta, config.NormalizeRouting = 32768, 1e6, config.Experts > 0
	if config.NormEps == 0 {
		config.NormEps = 1e-6
	}
	return &Model{Name: name, Config: config, Weights: seededWeights(config)}, nil
}

// seededWeights scales each tensor so that greedy tokens are varied and depend on the whole history. With the
// usual deviation of 0.02 a model repeats one token whatever it is fed, and equal tokens would prove nothing.
func seededWeights(c Config) *Weights {
	const sharpness = 3 // of the queries: attention must prefer some positions, or it averages the history away
	depth := math.Sqrt(float64(c.Layers))
	matrix := func(t *Tensor, gain float64) { seedUniform(t, gain/math.Sqrt(float64(t.Shape[1]))) }

	w := layOut(c)
	seedUniform(w.Embedding, 1)
	seedUniform(w.Head, 1)
	for _, layer := range w.Layers {
		seedConstant(layer.AttentionNorm, 1)
		seedConstant(layer.MLPNorm, 1)
		matrix(layer.Query, sharpness)
		if c.HasQKNorm() {
			matrix(layer.Query, 1)
			seedConstant(layer.QueryNorm, sharpness)
			seedConstant(layer.KeyNorm, 1)
		}
		matrix(layer.Key, 1)
		matrix(layer.Value, 1)
		matrix(layer.Output, 1.5/depth)
		if layer.Router != nil {
			matrix(layer.Router, 1)
		}
		for _, mlp := range layer.MLPs {
			matrix(mlp.Gate, 1)
			matrix(mlp.Up, 1)
			matrix(mlp.Down, 1/depth)
		}
	}
	// Without the random signs, a tied head would favour the token that it was just fed.
	seedConstant(w.FinalNorm, float32(4/math.Sqrt(float64(c.Hidden))))
	for i, key := 0, hashName(w.FinalNorm.Name); i < c.Hidden; i++ {
		if splitmix.At(key, uint64(i))&1 == 1 {
			bf16.Put(w.FinalNorm.Data, i, -bf16.At(w.FinalNorm.Data, i))
		}
	}
	return w
}

func seedUniform(t *Tensor, deviation float64) {
	t.Seed = &Seed{Key: hashName(t.Name), Step: float32(deviation * math.Sqrt(3) / (1 << 15))}
}

func seedConstant(t *Tensor, value float32) {
	t.Data = make([]byte, t.Bytes())
	for i := range t.Shape[0] {
		bf16.Put(t.Data, i, value)
	}
}

func hashName(name string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return hash.Sum64()
}
