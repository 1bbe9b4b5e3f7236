package models

import (
	"cmp"
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/splitmix"
)

const seededPrefix = "seeded:"

// DefaultPreset is the model that runs when none is named. It needs no download and little memory.
const DefaultPreset = seededPrefix + "small"

// presetInterval is how often a hybrid preset has a layer of attention.
const presetInterval = 4

var (
	tinyDeltaNet   = DeltaNet{KeyHeads: 2, KeySize: 32, ValueHeads: 4, ValueSize: 32, Taps: 4}
	qwen35DeltaNet = DeltaNet{KeyHeads: 16, KeySize: 128, ValueHeads: 32, ValueSize: 128, Taps: 4}
	qwen35Dense    = Config{
		Family: Qwen35, Hidden: 4096, MLP: 12288, Layers: 32, Heads: 16, KVHeads: 4, HeadSize: 256, Vocabulary: 248320,
		Rotated: 64, RopeTheta: 1e7, DeltaNet: qwen35DeltaNet,
	}
)

var presets = map[string]Config{
	"tiny":     {Family: Qwen3, Hidden: 128, MLP: 256, Layers: 2, Heads: 2, KVHeads: 1, HeadSize: 64, Vocabulary: 256},
	"tiny-moe": {Family: Qwen3MoE, Hidden: 128, MLP: 256, Layers: 2, Heads: 2, KVHeads: 1, HeadSize: 64, Vocabulary: 256, Experts: 4, ActiveExperts: 2},
	"small":    {Family: Qwen3, Hidden: 256, MLP: 768, Layers: 8, Heads: 4, KVHeads: 2, HeadSize: 64, Vocabulary: 4096},

	"tiny-qwen2":  {Family: Qwen2, Hidden: 128, MLP: 256, Layers: 2, Heads: 2, KVHeads: 1, HeadSize: 64, Vocabulary: 256},
	"tiny-hybrid": {Family: Qwen35, Hidden: 128, MLP: 256, Layers: 4, Heads: 2, KVHeads: 1, HeadSize: 64, Vocabulary: 256, Rotated: 16, DeltaNet: tinyDeltaNet},
	"tiny-hybrid-moe": {
		Family: Qwen35MoE, Hidden: 128, MLP: 64, Layers: 4, Heads: 2, KVHeads: 1, HeadSize: 64, Vocabulary: 256, Rotated: 16, DeltaNet: tinyDeltaNet,
		Experts: 4, ActiveExperts: 2, SharedMLP: 64,
	},

	"qwen2.5-0.5b":  {Family: Qwen2, Hidden: 896, MLP: 4864, Layers: 24, Heads: 14, KVHeads: 2, HeadSize: 64, Vocabulary: 151936, TiedHead: true},
	"qwen2.5-7b":    {Family: Qwen2, Hidden: 3584, MLP: 18944, Layers: 28, Heads: 28, KVHeads: 4, HeadSize: 128, Vocabulary: 152064},
	"qwen3-0.6b":    {Family: Qwen3, Hidden: 1024, MLP: 3072, Layers: 28, Heads: 16, KVHeads: 8, HeadSize: 128, Vocabulary: 151936, TiedHead: true},
	"qwen3-4b":      {Family: Qwen3, Hidden: 2560, MLP: 9728, Layers: 36, Heads: 32, KVHeads: 8, HeadSize: 128, Vocabulary: 151936, TiedHead: true},
	"mistral-7b":    {Family: Mistral, Hidden: 4096, MLP: 14336, Layers: 32, Heads: 32, KVHeads: 8, HeadSize: 128, Vocabulary: 32768, NormEps: 1e-5},
	"qwen3-30b-a3b": {Family: Qwen3MoE, Hidden: 2048, MLP: 768, Layers: 48, Heads: 32, KVHeads: 4, HeadSize: 128, Vocabulary: 151936, Experts: 128, ActiveExperts: 8},
	"qwen3.5-9b":    qwen35Dense,
	"qwen3.5-35b-a3b": {
		Family: Qwen35MoE, Hidden: 2048, MLP: 512, Layers: 40, Heads: 16, KVHeads: 2, HeadSize: 256, Vocabulary: 248320,
		Rotated: 64, RopeTheta: 1e7, DeltaNet: qwen35DeltaNet, Experts: 256, ActiveExperts: 8, SharedMLP: 512,
	},

	"clef-flash": qwen35Dense,
	"tiny-clef": {
		Family: Qwen35, Hidden: 64, MLP: 128, Layers: 4, Heads: 1, KVHeads: 1, HeadSize: 64, Vocabulary: 256,
		Rotated: 16, DeltaNet: DeltaNet{KeyHeads: 1, KeySize: 32, ValueHeads: 2, ValueSize: 32, Taps: 4},
	},
}

// presetHeads are the joint heads of the presets that have one.
var presetHeads = map[string]joint.Shape{
	"clef-flash": {Hidden: 4096, Width: 1024, RoutingLayers: 2, Layers: 4, Heads: 16, MLP: 4096},
	"tiny-clef":  {Hidden: 64, Width: 64, RoutingLayers: 1, Layers: 1, Heads: 2, MLP: 128},
}

// Presets lists the seeded models, by the names that [Open] takes.
func Presets() []string {
	names := slices.Sorted(maps.Keys(presets))
	for i := range names {
		names[i] = seededPrefix + names[i]
	}
	return names
}

func openPreset(name string) (*Model, error) {
	name = strings.ToLower(name)
	config, known := presets[strings.TrimPrefix(name, seededPrefix)]
	if !known {
		return nil, problem.BadInput("there is no preset %q: did you mean %s? The presets are %s",
			name, problem.Nearest(name, Presets()), strings.Join(Presets(), ", "))
	}
	config.Context, config.NormalizeRouting = 32768, config.Experts > 0
	config.RopeTheta, config.NormEps = cmp.Or(config.RopeTheta, 1e6), cmp.Or(config.NormEps, 1e-6)
	if config.Family.traits().DeltaNet {
		config.setRecurrent(allButEvery(presetInterval))
	}
	weights := seededWeights(config)
	weights.fromTransformers(config)
	weights.settleTypes()
	model := &Model{Name: name, Config: config, Weights: weights}
	if shape, decides := presetHeads[strings.TrimPrefix(name, seededPrefix)]; decides {
		model.JointHead = seededJointHead(shape)
		model.JointHead.settleTypes()
	}
	return model, nil
}

// seededWeights scales each tensor so that greedy tokens are varied and depend on the whole history. With the
// usual deviation of 0.02 a model repeats one token whatever it is fed, and equal tokens would prove nothing.
//
// The tensors are as a checkpoint stores them.
func seededWeights(c Config) *Weights {
	depth := math.Sqrt(float64(c.Layers))
	w := layOut(c)
	seedUniform(w.Embedding, 1)
	seedUniform(w.Head, 1)
	for _, layer := range w.Layers {
		seedConstant(layer.AttentionNorm, 1)
		seedConstant(layer.MLPNorm, 1)
		if layer.DeltaNet != nil {
			seedDeltaNet(layer.DeltaNet, depth)
		} else {
			seedAttention(layer, depth)
		}
		seedMatrices(1, layer.Router, layer.SharedGate)
		mlps := layer.MLPs
		if layer.Shared != nil {
			mlps = append(slices.Clip(mlps), *layer.Shared)
		}
		for _, mlp := range mlps {
			seedMatrices(1, mlp.Gate, mlp.Up)
			seedMatrices(1/depth, mlp.Down)
		}
	}
	// Without the random signs, a tied head would favour the token that it was just fed.
	key, size := hashName(w.FinalNorm.Name), 4/math.Sqrt(float64(c.Hidden))
	seedValues(w.FinalNorm, func(i int) float64 { return size * (1 - 2*float64(splitmix.At(key, uint64(i))&1)) })
	if c.Family.traits().NormsAddOne {
		for _, norm := range w.norms() {
			gains := norm.floats()
			seedValues(norm, func(i int) float64 { return float64(gains[i] - 1) })
		}
	}
	return w
}

func seedAttention(layer Layer, depth float64) {
	const sharpness = 3 // of the queries: attention must prefer some positions, or it averages the history away
	seedMatrices(sharpness, layer.Query)
	if layer.QueryNorm != nil {
		seedMatrices(1, layer.Query)
		seedConstant(layer.QueryNorm, sharpness)
		seedConstant(layer.KeyNorm, 1)
	}
	seedMatrices(1, layer.Key, layer.Value)
	seedMatrices(1.5/depth, layer.Output)
	for _, bias := range present(layer.QueryBias, layer.KeyBias, layer.ValueBias) {
		seedBetween(bias, -0.5, 0.5)
	}
}

// seedDeltaNet gives the heads memories of a few tokens to a few hundred.
func seedDeltaNet(d *DeltaNetWeights, depth float64) {
	seedMatrices(1, d.QKV, d.Gate, d.Beta, d.Alpha)
	seedMatrices(1.5/depth, d.Output)
	seedBetween(d.Convolution, -0.9, 0.9)
	seedBetween(d.Decay, -6, -1)
	seedBetween(d.AlphaBias, -1, 1)
	seedConstant(d.Norm, 1)
}

func seedMatrices(gain float64, matrices ...*Tensor) {
	for _, t := range present(matrices...) {
		seedUniform(t, gain/math.Sqrt(float64(t.width())))
	}
}

func seedUniform(t *Tensor, deviation float64) {
	t.Seed = &Seed{Key: hashName(t.Name), Step: float32(deviation * math.Sqrt(3) / (1 << 15))}
}

func seedConstant(t *Tensor, value float64) { seedValues(t, func(int) float64 { return value }) }

func seedBetween(t *Tensor, low, high float64) {
	key := hashName(t.Name)
	seedValues(t, func(i int) float64 { return low + (high-low)*float64(splitmix.At(key, uint64(i))>>48)/(1<<16) })
}

func seedValues(t *Tensor, value func(i int) float64) {
	t.Data = make([]byte, t.Bytes())
	for i := range t.count() {
		bf16.Put(t.Data, i, float32(value(i)))
	}
}

func hashName(name string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return hash.Sum64()
}
