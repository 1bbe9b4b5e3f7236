package models

import (
	"fmt"

	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/safetensors"
)

// A WeightType is one way to store weights. Its String is the name that GGUF gives it, and its zero value is BF16.
type WeightType = quant.Type

// A Tensor is a vector or a row-major matrix of weights. A matrix has a row for each output.
type Tensor struct {
	Name  string // as in a Hugging Face checkpoint
	Shape []int
	Type  WeightType

	// Data holds the values, read-only and valid until the model is closed. It is nil where Seed gives them.
	Data []byte
	Seed *Seed

	inFile bool // Data is part of a mapped file
}

// Unload takes the tensor out of this process's resident memory, where it can be read back from its file. It is for
// a backend that has made its own copy. Data stays valid.
func (t *Tensor) Unload() {
	if t.inFile {
		safetensors.Unload(t.Data)
	}
}

// Bytes returns the size of the tensor's values.
func (t *Tensor) Bytes() int64 {
	values := 1
	for _, extent := range t.Shape {
		values *= extent
	}
	return int64(t.Type.Size(values))
}

// Weights are a model's tensors by role.
type Weights struct {
	Embedding *Tensor
	Layers    []Layer
	FinalNorm *Tensor
	Head      *Tensor // the same tensor as Embedding when they are tied

	all []*Tensor
}

// A Layer is one transformer block.
type Layer struct {
	AttentionNorm             *Tensor
	Query, Key, Value, Output *Tensor
	QueryNorm, KeyNorm        *Tensor // nil unless the family has them
	MLPNorm                   *Tensor
	Router                    *Tensor // nil in a dense model
	MLPs                      []MLP   // one in a dense model, else one for each expert
}

// An MLP is a SiLU-gated feed-forward block.
type MLP struct{ Gate, Up, Down *Tensor }

// All lists each tensor once, in the order that the forward reads them.
func (w *Weights) All() []*Tensor { return w.all }

// Bytes returns the size of all the weights.
func (w *Weights) Bytes() (size int64) {
	for _, tensor := range w.all {
		size += tensor.Bytes()
	}
	return size
}

const (
	embeddingName = "model.embed_tokens.weight"
	headName      = "lm_head.weight"
)

// layOut names and shapes the tensors that c calls for, and leaves them without values.
func layOut(c Config) *Weights {
	w := &Weights{Layers: make([]Layer, c.Layers)}
	add := func(name string, shape ...int) *Tensor {
		w.all = append(w.all, &Tensor{Name: name, Shape: shape})
		return w.all[len(w.all)-1]
	}
	addMLP := func(prefix string) MLP {
		return MLP{
			Gate: add(prefix+"gate_proj.weight", c.MLP, c.Hidden),
			Up:   add(prefix+"up_proj.weight", c.MLP, c.Hidden),
			Down: add(prefix+"down_proj.weight", c.Hidden, c.MLP),
		}
	}

	w.Embedding = add(embeddingName, c.Vocabulary, c.Hidden)
	for i := range w.Layers {
		layer, prefix := &w.Layers[i], fmt.Sprintf("model.layers.%d.", i)
		layer.AttentionNorm = add(prefix+"input_layernorm.weight", c.Hidden)
		layer.Query = add(prefix+"self_attn.q_proj.weight", c.Heads*c.HeadSize, c.Hidden)
		layer.Key = add(prefix+"self_attn.k_proj.weight", c.KVHeads*c.HeadSize, c.Hidden)
		layer.Value = add(prefix+"self_attn.v_proj.weight", c.KVHeads*c.HeadSize, c.Hidden)
		if c.HasQKNorm() {
			layer.QueryNorm = add(prefix+"self_attn.q_norm.weight", c.HeadSize)
			layer.KeyNorm = add(prefix+"self_attn.k_norm.weight", c.HeadSize)
		}
		layer.Output = add(prefix+"self_attn.o_proj.weight", c.Hidden, c.Heads*c.HeadSize)
		layer.MLPNorm = add(prefix+"post_attention_layernorm.weight", c.Hidden)
		if c.Experts == 0 {
			layer.MLPs = []MLP{addMLP(prefix + "mlp.")}
			continue
		}
		layer.Router = add(prefix+"mlp.gate.weight", c.Experts, c.Hidden)
		for expert := range c.Experts {
			layer.MLPs = append(layer.MLPs, addMLP(fmt.Sprintf("%smlp.experts.%d.", prefix, expert)))
		}
	}
	w.FinalNorm = add("model.norm.weight", c.Hidden)
	w.Head = w.Embedding
	if !c.TiedHead {
		w.Head = add(headName, c.Vocabulary, c.Hidden)
	}
	return w
}
