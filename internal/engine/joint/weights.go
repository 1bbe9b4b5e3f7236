// Package joint describes Clef's joint schema head: its weights, and the prompt as it sees it.
//
// The head reads a language model's last hidden states, and gives a logit to each option of each question. It keeps a
// memory of the whole prompt. Routing layers let each option consult that memory, and joint layers then let each
// question consult it and the other questions.
package joint

import "fmt"

// NormEps is that of all the head's layer norms.
const NormEps = 1e-5

// Types is how many types of question have an embedding.
const Types = 3

// A Shape is joint_head_config.json.
type Shape struct {
	Hidden        int `json:"hidden_size"` // the language model's
	Width         int `json:"width"`
	RoutingLayers int `json:"routing_layers"`
	Layers        int `json:"layers"`
	Heads         int `json:"heads"`
	MLP           int `json:"feedforward"`
}

// Validate keeps sizes positive, and small enough that products of them cannot overflow.
func (s Shape) Validate(hidden int) error {
	for _, b := range []struct {
		key                string
		value, least, most int
	}{
		{"width", s.Width, 1, 1 << 14}, {"heads", s.Heads, 1, 1024}, {"feedforward", s.MLP, 1, 1 << 17},
		{"routing_layers", s.RoutingLayers, 0, 64}, {"layers", s.Layers, 0, 64},
	} {
		if b.value < b.least || b.value > b.most {
			return fmt.Errorf("%s is %d or missing, but must be from %d to %d", b.key, b.value, b.least, b.most)
		}
	}
	if s.Width%s.Heads != 0 {
		return fmt.Errorf("width (%d) is not a multiple of heads (%d)", s.Width, s.Heads)
	}
	if s.Hidden != hidden {
		return fmt.Errorf("hidden_size is %d or missing, but the language model's is %d", s.Hidden, hidden)
	}
	return nil
}

// Weights are the head's tensors by role. T is whatever stands for a tensor: one in a file, or one on a device.
type Weights[T any] struct {
	HiddenNorm Affine[T]
	// These matrices take a hidden state, or a row of the language model's head, to the width.
	Memory, Question, Global, OptionQuestion, OptionContext, OptionLexical T

	Types   T
	Routing []RoutingLayer[T]
	Layers  []Layer[T]

	SummaryNorm, FieldNorm, OptionNorm Affine[T]
	Scorer                             MLP[T]
	PriorScale, JointScale, Gate       T // one value each
}

// An Affine is a linear map or a layer norm.
type Affine[T any] struct{ Weight, Bias T }

// An Attention has the rows for the queries, the keys and the values in In, in that order.
type Attention[T any] struct{ In, Out Affine[T] }

// An MLP has a GELU between its two maps.
type MLP[T any] struct{ Up, Down Affine[T] }

// A RoutingLayer works on the options.
type RoutingLayer[T any] struct {
	QueryNorm, MemoryNorm, MLPNorm Affine[T]
	ToMemory                       Attention[T]
	MLP                            MLP[T]
}

// A Layer works on the questions.
type Layer[T any] struct {
	SelfNorm, QueryNorm, MLPNorm Affine[T]
	ToSelf, ToMemory             Attention[T]
	MLP                          MLP[T]
}

// LayOut calls tensor once for each weight, with its name in joint_head.safetensors and its extents.
func LayOut[T any](s Shape, tensor func(name string, extents ...int) T) Weights[T] {
	l := layout[T]{s, tensor}
	projection := func(name string) T { return tensor(name+"_projection.weight", s.Width, s.Hidden) }
	w := Weights[T]{
		HiddenNorm: l.affine("hidden_norm.", s.Hidden),
		Memory:     projection("memory"), Question: projection("question"), Global: projection("global"),
		OptionQuestion: projection("option_question"), OptionContext: projection("option_context"), OptionLexical: projection("option_lexical"),
		Types:       tensor("type_embedding.weight", Types, s.Width),
		SummaryNorm: l.norm("option_summary_norm."), FieldNorm: l.norm("field_norm."), OptionNorm: l.norm("option_norm."),
		Scorer:     MLP[T]{l.affine("residual_scorer.0.", s.Width, 4*s.Width), l.affine("residual_scorer.3.", 1, s.Width)},
		PriorScale: tensor("prior_logit_scale", 1), JointScale: tensor("joint_logit_scale", 1), Gate: tensor("residual_gate", 1),
	}
	for i := range s.RoutingLayers {
		at := fmt.Sprintf("evidence_layers.%d.", i)
		w.Routing = append(w.Routing, RoutingLayer[T]{
			QueryNorm: l.norm(at + "query_norm."), MemoryNorm: l.norm(at + "memory_norm."), MLPNorm: l.norm(at + "feedforward_norm."),
			ToMemory: l.attention(at + "attention."), MLP: l.mlp(at+"feedforward.0.", at+"feedforward.3."),
		})
	}
	for i := range s.Layers {
		at := fmt.Sprintf("layers.%d.", i)
		w.Layers = append(w.Layers, Layer[T]{
			SelfNorm: l.norm(at + "norm1."), QueryNorm: l.norm(at + "norm2."), MLPNorm: l.norm(at + "norm3."),
			ToSelf: l.attention(at + "self_attn."), ToMemory: l.attention(at + "multihead_attn."), MLP: l.mlp(at+"linear1.", at+"linear2."),
		})
	}
	return w
}

type layout[T any] struct {
	Shape
	tensor func(name string, extents ...int) T
}

func (l layout[T]) affine(prefix string, extents ...int) Affine[T] {
	return Affine[T]{l.tensor(prefix+"weight", extents...), l.tensor(prefix+"bias", extents[0])}
}

func (l layout[T]) norm(prefix string) Affine[T] { return l.affine(prefix, l.Width) }

func (l layout[T]) attention(prefix string) Attention[T] {
	return Attention[T]{l.affine(prefix+"in_proj_", 3*l.Width, l.Width), l.affine(prefix+"out_proj.", l.Width, l.Width)}
}

func (l layout[T]) mlp(up, down string) MLP[T] {
	return MLP[T]{l.affine(up, l.MLP, l.Width), l.affine(down, l.Width, l.MLP)}
}
