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

	// What transformers assumes for keys that a config.json leaves out. A HeadSize of 0 means hidden ÷ heads.
	Context, HeadSize, Window int

	AlwaysSlides bool // sliding_window applies without use_sliding_window
	QKNorm       bool // each query and key head is normalised before it is rotated
	Mixture      bool // each token's MLP is a few of many experts
}

var all = []Family{llama, mistral, qwen3, qwen3MoE}

// Named returns the family with the given model_type.
func Named(name string) (Family, bool) {
	at := slices.IndexFunc(all, func(f Family) bool { return f.Name == name })
	if at < 0 {
		return Family{}, false
	}
	return all[at], true
}

// Names lists the families, for a message.
func Names() string {
	names := make([]string, len(all))
	for i, f := range all {
		names[i] = f.Name
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
