package models

import (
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
