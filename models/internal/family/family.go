// Package family says what sets each architecture apart from a plain Llama. Each has a file of its own.
package family

import (
	"slices"
	"strings"
)

// A Family is one architecture.
type Family struct {
	Name          string   // config.json's model_type
	Architectures []string // the classes of transformers that generate text with it; an export names the first
	GGUF          string   // general.architecture; empty if its files carry another family's

	// Defaults is what transformers assumes for keys that a config.json leaves out, as such a file.
	Defaults string

	AlwaysSlides   bool // sliding_window applies without use_sliding_window
	Biases         bool // on the queries, keys and values
	QKNorm         bool // each query and key head is normalised before it is rotated
	GatedAttention bool // each query head is followed by a gate on that head's output
	PartialRotary  bool // partial_rotary_factor applies
	DeltaNet       bool // some layers have Gated DeltaNet in place of attention
	Mixture        bool // each token's MLP is a few of many experts
	SharedExpert   bool // and one more that every token uses; routing is then always normalised

	// How its checkpoints are stored.
	NormsAddOne bool // in safetensors, a norm multiplies by 1 + weight
	Multimodal  bool // the language model may be nested in a larger one, whose other weights are skipped
	PairsInGGUF bool // its GGUF files reorder each query and key head so that neighbouring values rotate together
}

var all = []Family{llama, mistral, qwen2, qwen3, qwen3MoE, qwen35, qwen35MoE}

// Named returns the family with the given model_type, or whose language model alone has it.
func Named(name string) (Family, bool) {
	return find(func(f Family) bool { return name == f.Name || name == f.TextName() })
}

// InGGUF returns the family with the given general.architecture.
func InGGUF(architecture string) (Family, bool) {
	return find(func(f Family) bool { return architecture != "" && architecture == f.GGUF })
}

func find(matches func(Family) bool) (Family, bool) {
	at := slices.IndexFunc(all, matches)
	if at < 0 {
		return Family{}, false
	}
	return all[at], true
}

// TextName returns the model_type of the family's language model alone.
func (f Family) TextName() string {
	if f.Multimodal {
		return f.Name + "_text"
	}
	return f.Name
}

// Names lists the families, for a message.
func Names() string { return list(func(f Family) string { return f.Name }) }

// GGUFNames is like [Names], as GGUF names them.
func GGUFNames() string { return list(func(f Family) string { return f.GGUF }) }

func list(nameOf func(Family) string) string {
	var names []string
	for _, f := range all {
		if name := nameOf(f); name != "" {
			names = append(names, name)
		}
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
