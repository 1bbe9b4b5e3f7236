package models

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models/internal/family"
)

// A Family is an architecture, named as config.json's model_type names it.
type Family string

// The families that capbench runs.
const (
	Llama     Family = "llama"
	Mistral   Family = "mistral"
	Qwen2     Family = "qwen2"
	Qwen3     Family = "qwen3"
	Qwen3MoE  Family = "qwen3_moe"
	Qwen35    Family = "qwen3_5"
	Qwen35MoE Family = "qwen3_5_moe"
)

// traits returns the zero value for a family that is not implemented.
func (f Family) traits() family.Family {
	traits, _ := family.Named(string(f))
	return traits
}

func (f Family) generatesWith(class string) bool {
	return slices.Contains(f.traits().Architectures, class)
}

// A Config is the shape of a decoder-only transformer.
type Config struct {
	Family     Family
	Vocabulary int
	Hidden     int
	MLP        int // the width of the MLP, or of each expert
	Layers     int
	Heads      int
	KVHeads    int
	HeadSize   int
	Context    int // the most positions that the model was made for
	Window     int // the sliding attention window, or 0 for none
	NormEps    float64
	TiedHead   bool // the output head is the embedding table

	RopeTheta   float64
	RopeScaling *RopeScaling // nil for none

	Experts          int  // 0 in a dense model
	ActiveExperts    int  // how many of them each token uses
	NormalizeRouting bool // the chosen experts' weights are scaled to sum to 1
	SharedMLP        int  // the width of a further expert that every token uses, or 0

	Rotated int // how many of each head's values are rotated, if not all
	// RotatesPairs says that the rows of each query and key head are stored with those that rotate together side by
	// side, as in Llama's GGUF files, instead of half a head apart.
	RotatesPairs bool
	DeltaNet     DeltaNet // the zero value, unless some layers are recurrent

	ropeDivisors *[]float32 // one for each frequency: GGUF's form of RopeScaling
}

const maxLayers = 512

// RopeScaling is Llama 3's stretching of the slow rotary frequencies.
type RopeScaling struct {
	Factor          float64
	LowFreqFactor   float64
	HighFreqFactor  float64
	OriginalContext float64
}

// HasQKNorm reports whether each query and key head is normalised before it is rotated.
func (c Config) HasQKNorm() bool { return c.Family.traits().QKNorm }

// HasGatedAttention reports whether each query head is followed by as many values whose sigmoids scale its output.
func (c Config) HasGatedAttention() bool { return c.Family.traits().GatedAttention }

// QKVSize returns the size of one token's queries, with their gates, and its keys and values.
func (c Config) QKVSize() int {
	if c.HasGatedAttention() {
		return 2 * (c.Heads + c.KVHeads) * c.HeadSize
	}
	return (c.Heads + 2*c.KVHeads) * c.HeadSize
}

// RotarySize returns how many of each head's values are rotated, from the first.
func (c Config) RotarySize() int { return cmp.Or(c.Rotated, c.HeadSize) }

func (c *Config) setRotated(count int) {
	if count != c.HeadSize {
		c.Rotated = cmp.Or(count, -1) // none is an error, not all
	}
}

// CheckRequest returns an error unless the model can continue prompt by maxTokens tokens.
func (c Config) CheckRequest(prompt []int32, maxTokens int) error {
	const shorten = "shorten the prompt or lower --max-tokens"
	if len(prompt) == 0 {
		return problem.BadInput("the prompt has no tokens: give some text or ids")
	}
	for _, id := range prompt {
		if id < 0 || int(id) >= c.Vocabulary {
			return problem.BadInput("token id %d is outside the vocabulary: use ids from 0 to %d", id, c.Vocabulary-1)
		}
	}
	if len(prompt)+maxTokens > c.Context {
		return problem.WithRemedy(problem.BadInput("a prompt of %d tokens and %d new ones exceed the model's context of %d",
			len(prompt), maxTokens, c.Context), shorten)
	}
	// The last token is never fed back, so it needs no position.
	if reach := len(prompt) + maxTokens - 1; c.Window > 0 && reach > c.Window {
		return problem.WithRemedy(problem.Refused("sliding_window attention is not implemented, and %d positions reach past this model's window of %d",
			reach, c.Window), shorten)
	}
	return nil
}

// RotaryTable returns RotarySize values for each position: the cosines of its angles, then their sines. Angles
// are rounded to float32 at the same points as in transformers, or late positions would drift from it.
func (c Config) RotaryTable(positions int) []float32 {
	size := c.RotarySize()
	half, table := size/2, make([]float32, positions*size)
	for i := range half {
		exponent := float32(2*i) / float32(size)
		frequency := c.RopeScaling.apply(1 / float32(math.Pow(c.RopeTheta, float64(exponent))))
		if c.ropeDivisors != nil {
			frequency /= (*c.ropeDivisors)[i]
		}
		for position := range positions {
			sin, cos := math.Sincos(float64(float32(position) * frequency))
			table[position*size+i] = float32(cos)
			table[position*size+half+i] = float32(sin)
		}
	}
	return table
}

func (s *RopeScaling) apply(frequency float32) float32 {
	if s == nil {
		return frequency
	}
	turns := s.OriginalContext * float64(frequency) / (2 * math.Pi)
	kept := min(1, max(0, (turns-s.LowFreqFactor)/(s.HighFreqFactor-s.LowFreqFactor)))
	return float32(float64(frequency) * (kept + (1-kept)/s.Factor))
}

// validate keeps sizes positive, and small enough that products of them cannot overflow.
func (c Config) validate() error {
	type bound struct {
		key         string
		value, most int
	}
	bounds := []bound{
		{"vocab_size", c.Vocabulary, 1 << 21}, {"hidden_size", c.Hidden, 1 << 17}, {"intermediate_size", c.MLP, 1 << 19},
		{"num_hidden_layers", c.Layers, maxLayers}, {"num_attention_heads", c.Heads, 1024}, {"num_key_value_heads", c.KVHeads, 1024},
		{"head_dim", c.HeadSize, 1024}, {"max_position_embeddings", c.Context, 1 << 30},
	}
	if c.Family.traits().Mixture {
		bounds = append(bounds, bound{"num_experts", c.Experts, 512}, bound{"num_experts_per_tok", c.ActiveExperts, c.Experts})
	}
	if c.Family.traits().SharedExpert {
		bounds = append(bounds, bound{"shared_expert_intermediate_size", c.SharedMLP, 1 << 19})
	}
	d := c.DeltaNet
	if c.Family.traits().DeltaNet {
		bounds = append(bounds, bound{"linear_num_key_heads", d.KeyHeads, 1024}, bound{"linear_key_head_dim", d.KeySize, 1024},
			bound{"linear_num_value_heads", d.ValueHeads, 1024}, bound{"linear_value_head_dim", d.ValueSize, 1024},
			bound{"linear_conv_kernel_dim", d.Taps, 16})
	}
	for _, b := range bounds {
		if b.value < 1 || b.value > b.most {
			return fmt.Errorf("%s is %d or missing, but must be from 1 to %d", b.key, b.value, b.most)
		}
	}
	switch s := c.RopeScaling; {
	case c.Heads%c.KVHeads != 0:
		return fmt.Errorf("num_attention_heads (%d) is not a multiple of num_key_value_heads (%d)", c.Heads, c.KVHeads)
	case c.HeadSize%2 != 0:
		return fmt.Errorf("head_dim is %d, but rotary positions need an even size", c.HeadSize)
	case c.Rotated < 0 || c.Rotated > c.HeadSize || c.Rotated%2 != 0:
		return fmt.Errorf("partial_rotary_factor must leave an even number of a head's values, from 2 to %d", c.HeadSize)
	case d.KeyHeads > 0 && d.ValueHeads%d.KeyHeads != 0:
		return fmt.Errorf("linear_num_value_heads (%d) is not a multiple of linear_num_key_heads (%d)", d.ValueHeads, d.KeyHeads)
	case !(c.NormEps >= 0 && c.RopeTheta > 0) || c.Window < 0:
		return fmt.Errorf("rms_norm_eps, rope_theta and sliding_window must be positive")
	case s != nil && (s.Factor <= 0 || s.OriginalContext <= 0 || s.LowFreqFactor <= 0 || s.HighFreqFactor <= s.LowFreqFactor):
		return fmt.Errorf("llama3 RoPE scaling needs factor, original_max_position_embeddings, low_freq_factor and a larger high_freq_factor")
	}
	return nil
}
