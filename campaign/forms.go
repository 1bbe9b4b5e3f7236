package campaign

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/capbench/capbench/campaign/internal/config"
)

// joins are the keys whose text may be given as a list, and what stands between its items.
var joins = map[string]string{"device": ",", "setup": "\n"}

// assignments lets a list of NAME=value stand for a map, as it does in a compose file.
func assignments(n *config.Node) *config.Node {
	if n.Kind != config.List {
		return n
	}
	pairs := &config.Node{Kind: config.Map, Origin: n.Origin}
	for _, item := range n.Items {
		name, value, assigns := strings.Cut(item.Text, "=")
		if !assigns {
			return n
		}
		pairs.Keys = append(pairs.Keys, name)
		pairs.Items = append(pairs.Items, &config.Node{Kind: config.Scalar, Text: value, Origin: item.Origin})
	}
	return pairs
}

// checkPrompts refuses prompts that would reach the engine as something other than what was meant.
func checkPrompts(prompts *config.Node) error {
	if prompts == nil {
		return nil
	}
	isText := func(n *config.Node) bool {
		return n.Kind != config.Scalar || n.Quoted || n.Text == "" || strings.Trim(n.Text, "0123456789") != ""
	}
	if items := prompts.Items; prompts.Kind == config.List && len(items) > 1 && !slices.ContainsFunc(items, isText) {
		return prompts.Errorf("prompts is a list of bare numbers: write one prompt's ids as [[%.20s, %.20s, …]], or put each in quotes if it is text", items[0].Text, items[1].Text)
	}
	for _, item := range prompts.Items {
		if !utf8.ValidString(item.Text) {
			return item.Errorf("the prompt is not UTF-8 text: convert it, or give its ids")
		}
	}
	return nil
}
