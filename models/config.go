package models

import (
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
	Llama    Family = "llama"
	Mistral  Family = "mistral"
	Qwen3    Family = "qwen3"
	Qwen3MoE Family = "qwen3_moe"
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
}

// RopeScaling is Llama 3's stretching of the slow rotary frequencies.
type RopeScaling struct {
	Factor          float64
	LowFreqFactor   float64
	HighFreqFactor  float64
	OriginalContext float64
}

// HasQKNorm reports whether each query and key head is normalised before it is rotated.
func (c Config) HasQKNorm() bool { return c.Family.traits().QKNorm }

// CheckRequest returns an error unless the model can continue prompt by maxTokens tokens.
func (c Config) CheckRequest(prompt []int32, maxTokens int) error {
	if len(prompt) == 0 {
		return problem.BadInput("the prompt has no tokens: give some text or ids")
	}
	for _, id := range prompt {
		if id < 0 || int(id) >= c.Vocabulary {
			return problem.BadInput("token id %d is outside the vocabulary: use ids from 0 to %d", id, c.Vocabulary-1)
		}
	}
	if len(prompt)+maxTokens > c.Context {
		return problem.BadInput("a prompt of %d tokens and %d new ones exceed the model's context of %d: shorten the prompt or lower --max-tokens",
			len(prompt), maxTokens, c.Context)
	}
	// The last token is never fed back, so it needs no position.
	if reach := len(prompt) + maxTokens - 1; c.Window > 0 && reach > c.Window {
		return problem.Refused("sliding_window attention is not implemented, and %d positions reach past this model's window of %d: shorten the prompt or lower --max-tokens",
			reach, c.Window)
	}
	return nil
}

// RotaryTable returns HeadSize values for each position: the cosines of its angles, then their sines. Angles
// are rounded to float32 at the same points as in transformers, or late positions would drift from it.
func (c Config) RotaryTable(positions int) []float32 {
	half := c.HeadSize / 2
	table := make([]float32, positions*c.HeadSize)
	for i := range half {
		exponent := float32(2*i) / float32(c.HeadSize)
		frequency := c.RopeScaling.apply(1 / float32(math.Pow(c.RopeTheta, float64(exponent))))
		for position := range positions {
			sin, cos := math.Sincos(float64(float32(position) * frequency))
			table[position*c.HeadSize+i] = float32(cos)
			table[position*c.HeadSize+half+i] = float32(sin)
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
		{"num_hidden_layers", c.Layers, 512}, {"num_attention_heads", c.Heads, 1024}, {"num_key_value_heads", c.KVHeads, 1024},
		{"head_dim", c.HeadSize, 1024}, {"max_position_embeddings", c.Context, 1 << 30},
	}
	if c.Family.traits().Mixture {
		bounds = append(bounds, bound{"num_experts", c.Experts, 512}, bound{"num_experts_per_tok", c.ActiveExperts, c.Experts})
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
	case c.NormEps < 0 || c.RopeTheta <= 0 || c.Window < 0:
		return fmt.Errorf("rms_norm_eps, rope_theta and sliding_window must be positive")
	case s != nil && (s.Factor <= 0 || s.OriginalContext <= 0 || s.LowFreqFactor <= 0 || s.HighFreqFactor <= s.LowFreqFactor):
		return fmt.Errorf("llama3 RoPE scaling needs factor, original_max_position_embeddings, low_freq_factor and a larger high_freq_factor")
	}
	return nil
}
