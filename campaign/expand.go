package campaign

import (
	"iter"
	"slices"
	"strings"

	"github.com/capbench/capbench/campaign/internal/config"
)

// A layer is one choice along an axis: a case, a ladder's model or a ladder's host.
type layer struct {
	label string
	keys  *config.Node
}

// A variant is one layer from each axis, laid over what they share.
type variant struct {
	choices []int // the index of its layer in each axis
	label   string
	keys    *config.Node
}

// expand returns every variant, with the last axis changing fastest. A later axis beats an earlier one, and the
// settings beat them all.
func expand(shared *config.Node, settings []Setting, axes ...[]layer) iter.Seq[variant] {
	top := keysOf(settings)
	return func(yield func(variant) bool) {
		variant{keys: shared}.cross(axes, func(v variant) bool {
			v.keys = overlay(v.keys, top)
			return yield(v)
		})
	}
}

// cross visits v with each choice of layers from axes, and reports whether visit wanted them all.
func (v variant) cross(axes [][]layer, visit func(variant) bool) bool {
	if len(axes) == 0 {
		return visit(v)
	}
	for i, l := range axes[0] {
		next := variant{
			choices: append(slices.Clone(v.choices), i),
			label:   strings.TrimSpace(v.label + " " + l.label),
			keys:    overlay(v.keys, l.keys),
		}
		if !next.cross(axes[1:], visit) {
			return false
		}
	}
	return true
}

func (v variant) campaign() (Campaign, error) {
	c, err := decode(v.keys)
	c.Label = v.label
	return c, err
}

// overlay returns base with the keys of over laid on it.
func overlay(base, over *config.Node) *config.Node {
	for i, key := range over.Keys {
		base = base.With(key, over.Items[i])
	}
	return base
}
