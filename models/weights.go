package models

import (
	"fmt"
	"math"
	"slices"
)

// Weights are a model's tensors by role. Each matrix has a type of its own. Norms are either all BF16 or all F32,
// and multiply by their values as they are. Biases and a [DeltaNetWeights]' small tensors are F32.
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
	Query, Key, Value, Output *Tensor // nil where DeltaNet is set
	QueryNorm, KeyNorm        *Tensor // nil unless the family has them
	MLPNorm                   *Tensor
	Router                    *Tensor // nil in a dense model
	MLPs                      []MLP   // one in a dense model, else one for each expert

	QueryBias, KeyBias, ValueBias *Tensor // nil unless the family has them
	DeltaNet                      *DeltaNetWeights
	Shared                        *MLP    // an expert that every token uses, or nil
	SharedGate                    *Tensor // one row, the sigmoid of whose product scales Shared
}

// An MLP is a SiLU-gated feed-forward block.
type MLP struct{ Gate, Up, Down *Tensor }

// DeltaNetWeights are those of one recurrent layer: see [DeltaNet].
type DeltaNetWeights struct {
	QKV, Gate, Beta, Alpha, Output *Tensor

	Convolution *Tensor // a row of taps for each row of QKV, the oldest first
	Decay       *Tensor // −exp(A_log), for each value head
	AlphaBias   *Tensor
	Norm        *Tensor
}

// All lists each tensor once, in the order that the forward reads them.
func (w *Weights) All() []*Tensor { return w.all }

// Bytes returns the size of all the weights.
func (w *Weights) Bytes() int64 { return bytesOf(w.all...) }

// bytesOf skips tensors that are nil.
func bytesOf(tensors ...*Tensor) (size int64) {
	for _, tensor := range tensors {
		if tensor != nil {
			size += tensor.Bytes()
		}
	}
	return size
}

const (
	embeddingName = "model.embed_tokens.weight"
	headName      = "lm_head.weight"
)

func layerPrefix(layer int) string { return fmt.Sprintf("model.layers.%d.", layer) }

// layOut names and shapes the tensors that c calls for, and leaves them without values.
func layOut(c Config) *Weights {
	w := &Weights{Layers: make([]Layer, c.Layers)}
	w.Embedding = w.add(embeddingName, c.Vocabulary, c.Hidden)
	for i := range w.Layers {
		layer, prefix := &w.Layers[i], layerPrefix(i)
		layer.AttentionNorm = w.add(prefix+"input_layernorm.weight", c.Hidden)
		if c.IsRecurrent(i) {
			layer.DeltaNet = w.addDeltaNet(c, prefix+"linear_attn.")
		} else {
			w.addAttention(c, layer, prefix+"self_attn.")
		}
		layer.MLPNorm = w.add(prefix+"post_attention_layernorm.weight", c.Hidden)
		if c.Experts > 0 {
			w.addMixture(c, layer, prefix+"mlp.")
		} else {
			layer.MLPs = []MLP{w.addMLP(prefix+"mlp.", c.MLP, c.Hidden)}
		}
	}
	w.FinalNorm = w.add("model.norm.weight", c.Hidden)
	w.Head = w.Embedding
	if !c.TiedHead {
		w.Head = w.add(headName, c.Vocabulary, c.Hidden)
	}
	return w
}

func (w *Weights) add(name string, shape ...int) *Tensor {
	tensor := &Tensor{Name: name, Shape: shape}
	w.all = append(w.all, tensor)
	return tensor
}

func (w *Weights) addAttention(c Config, layer *Layer, prefix string) {
	queries, keys := c.Heads*c.HeadSize, c.KVHeads*c.HeadSize
	layer.Query = w.add(prefix+"q_proj.weight", c.QKVSize()-2*keys, c.Hidden)
	layer.Key = w.add(prefix+"k_proj.weight", keys, c.Hidden)
	layer.Value = w.add(prefix+"v_proj.weight", keys, c.Hidden)
	if c.RotatesPairs {
		layer.Query.pairedHead, layer.Key.pairedHead = c.HeadSize, c.HeadSize
	}
	if c.Family.traits().Biases {
		layer.QueryBias = w.add(prefix+"q_proj.bias", queries)
		layer.KeyBias = w.add(prefix+"k_proj.bias", keys)
		layer.ValueBias = w.add(prefix+"v_proj.bias", keys)
	}
	if c.HasQKNorm() {
		layer.QueryNorm = w.add(prefix+"q_norm.weight", c.HeadSize)
		layer.KeyNorm = w.add(prefix+"k_norm.weight", c.HeadSize)
	}
	layer.Output = w.add(prefix+"o_proj.weight", c.Hidden, queries)
}

func (w *Weights) addDeltaNet(c Config, prefix string) *DeltaNetWeights {
	d := c.DeltaNet
	return &DeltaNetWeights{
		QKV:         w.add(prefix+"in_proj_qkv.weight", d.Channels(), c.Hidden),
		Gate:        w.add(prefix+"in_proj_z.weight", d.Values(), c.Hidden),
		Beta:        w.add(prefix+"in_proj_b.weight", d.ValueHeads, c.Hidden),
		Alpha:       w.add(prefix+"in_proj_a.weight", d.ValueHeads, c.Hidden),
		Convolution: w.add(prefix+"conv1d.weight", d.Channels(), 1, d.Taps),
		Decay:       w.add(prefix+"A_log", d.ValueHeads),
		AlphaBias:   w.add(prefix+"dt_bias", d.ValueHeads),
		Norm:        w.add(prefix+"norm.weight", d.ValueSize),
		Output:      w.add(prefix+"out_proj.weight", c.Hidden, d.Values()),
	}
}

func (w *Weights) addMixture(c Config, layer *Layer, prefix string) {
	layer.Router = w.add(prefix+"gate.weight", c.Experts, c.Hidden)
	if c.SharedMLP > 0 {
		layer.SharedGate = w.add(prefix+"shared_expert_gate.weight", 1, c.Hidden)
		layer.Shared = new(w.addMLP(prefix+"shared_expert.", c.SharedMLP, c.Hidden))
	}
	for expert := range c.Experts {
		layer.MLPs = append(layer.MLPs, w.addMLP(fmt.Sprintf("%sexperts.%d.", prefix, expert), c.MLP, c.Hidden))
	}
}

func (w *Weights) addMLP(prefix string, width, hidden int) MLP {
	return MLP{
		Gate: w.add(prefix+"gate_proj.weight", width, hidden),
		Up:   w.add(prefix+"up_proj.weight", width, hidden),
		Down: w.add(prefix+"down_proj.weight", hidden, width),
	}
}

// norms lists the RMS norms, but for those inside a DeltaNet.
func (w *Weights) norms() []*Tensor {
	norms := []*Tensor{w.FinalNorm}
	for _, layer := range w.Layers {
		norms = append(norms, layer.AttentionNorm, layer.MLPNorm, layer.QueryNorm, layer.KeyNorm)
	}
	return present(norms...)
}

func present(tensors ...*Tensor) []*Tensor {
	return slices.DeleteFunc(tensors, func(t *Tensor) bool { return t == nil })
}

// fromTransformers turns what a checkpoint stores in another form into what the forward uses, as GGUF's converter does.
func (w *Weights) fromTransformers(c Config) {
	change := func(t *Tensor, to func(float32) float32) {
		values := t.floats()
		for i, value := range values {
			values[i] = to(value)
		}
		t.setFloats(values)
	}
	if c.Family.traits().NormsAddOne {
		for _, norm := range w.norms() {
			change(norm, func(weight float32) float32 { return 1 + weight })
		}
	}
	for _, layer := range w.Layers {
		if layer.DeltaNet != nil {
			change(layer.DeltaNet.Decay, func(log float32) float32 { return -float32(math.Exp(float64(log))) })
		}
	}
}

// settleTypes gives the small tensors the types that [Weights] promises, and changes no value.
func (w *Weights) settleTypes() {
	norms := w.norms()
	narrow := !slices.ContainsFunc(norms, func(t *Tensor) bool { return !t.fitsBF16() })
	for _, norm := range norms {
		if narrow {
			norm.narrow()
		} else {
			norm.setFloats(norm.floats())
		}
	}
	for _, layer := range w.Layers {
		small := present(layer.QueryBias, layer.KeyBias, layer.ValueBias)
		if d := layer.DeltaNet; d != nil {
			small = append(small, d.Convolution, d.Decay, d.AlphaBias, d.Norm)
		}
		for _, tensor := range small {
			tensor.setFloats(tensor.floats())
		}
	}
}
