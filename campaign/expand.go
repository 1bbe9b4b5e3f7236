package campaign

import (
	"slices"
	"strings"

	"github.com/capbench/capbench/campaign/internal/config"
)

// A layer is one choice along an axis: a case, a ladder's model or a ladder's host.
type layer struct {
	label string
	keys  *config.Node
}

// A variant is one layer from each axis laid over what they share, at one point of the sweep that results.
type variant struct {
	choices []int // the index of its layer in each axis
	label   string
	keys    *config.Node
	point   []axis // each with one value
}

// expand visits every variant, with the last axis changing fastest and the sweep faster still. A later axis beats an
// earlier one, and the settings beat them all.
func expand(shared *config.Node, settings []Setting, axes [][]layer, visit func(variant, Campaign) error) error {
	top, files := keysOf(settings), promptFiles{}
	if _, err := axesOf(top); err != nil {
		return err
	}
	if err := checkPrompts(top.Get("prompts")); err != nil {
		return err
	}
	return variant{keys: shared}.cross(slices.Concat(axes, [][]layer{{{keys: top}}}), func(v variant) error {
		points, err := v.points()
		if err != nil {
			return err
		}
		for _, point := range points {
			c, err := point.campaign(files)
			if err != nil {
				return err
			}
			if err := visit(point, c); err != nil {
				return err
			}
		}
		return nil
	})
}

// cross visits v with each choice of layers from axes.
func (v variant) cross(axes [][]layer, visit func(variant) error) error {
	if len(axes) == 0 {
		return visit(v)
	}
	for i, l := range axes[0] {
		next := variant{
			choices: append(slices.Clone(v.choices), i),
			label:   strings.TrimSpace(v.label + " " + l.label),
			keys:    overlay(v.keys, l.keys),
		}
		if err := next.cross(axes[1:], visit); err != nil {
			return err
		}
	}
	return nil
}

// campaign decodes the variant, and leaves its keys with the prompts spelled out.
func (v *variant) campaign(files promptFiles) (Campaign, error) {
	given, err := decode(v.keys)
	if err != nil {
		return Campaign{}, err
	}
	if v.keys, err = files.spelledOut(v.keys, given); err != nil {
		return Campaign{}, err
	}
	whole, err := decode(v.keys)
	whole.Label, whole.Params = strings.TrimSpace(v.label+" "+v.pointLabel()), v.params()
	return whole.Campaign, err
}

// overlay returns base with the keys of over laid on it. Their sweeps are crossed.
func overlay(base, over *config.Node) *config.Node {
	both := withoutPrompts(base, over.Keys...)
	for i, key := range over.Keys {
		both = both.With(key, over.Items[i])
	}
	return withSweep(both, sweepUnder(base, over))
}
