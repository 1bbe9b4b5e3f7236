package campaign

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/capbench/capbench/campaign/internal/config"
)

// joins are the keys whose text may be given as a list, and what stands between its items.
var joins = map[string]string{"device": ",", "setup": "\n"}

// assignment is NAME=value as in a compose file, or Name: value as curl takes a header.
var assignment = regexp.MustCompile(`(?s)^([\w.-]+)(?:=|: *)(.*)$`)

// assignments lets a list of them stand for a map.
func assignments(n *config.Node) *config.Node {
	list := config.ListOf(n)
	if list.Kind != config.List {
		return n
	}
	pairs := &config.Node{Kind: config.Map, Origin: n.Origin}
	for _, item := range list.Items {
		parts := assignment.FindStringSubmatch(item.Text)
		if parts == nil {
			return n
		}
		pairs.Keys = append(pairs.Keys, parts[1])
		pairs.Items = append(pairs.Items, &config.Node{Kind: config.Scalar, Text: parts[2], Origin: item.Origin})
	}
	return pairs
}

// pastedIDs takes token ids as people paste them: with commas, spaces or a list's brackets.
func pastedIDs(n *config.Node) *config.Node {
	pasted := asList(n)
	if len(pasted.Items) != 1 || pasted.Kind != config.List || pasted.Items[0].Kind != config.Scalar {
		return n
	}
	list := &config.Node{Kind: config.List, Origin: n.Origin}
	for id := range strings.FieldsFuncSeq(pasted.Items[0].Text, func(r rune) bool { return strings.ContainsRune(", \t\r\n[]", r) }) {
		list.Items = append(list.Items, &config.Node{Kind: config.Scalar, Text: id, Origin: n.Origin})
	}
	return list
}

// shortServer lets an address or the name of an API stand for a server.
func shortServer(n *config.Node) *config.Node {
	key := "api"
	if strings.Contains(n.Text, "://") {
		key = "url"
	}
	return shortFor(map[config.Kind]string{config.Scalar: key})(n)
}

// unbracketed is a list of numbers without its brackets, which YAML reads as text.
var unbracketed = regexp.MustCompile(`^(\d+), *(\d+)(, *\d+)*$`)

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
	if ids := unbracketed.FindStringSubmatch(prompts.Text); ids != nil {
		return prompts.Errorf("prompts is bare numbers: write one prompt's ids as [[%.20s, %.20s, …]], or put it in a list if it is text", ids[1], ids[2])
	}
	for _, item := range prompts.Items {
		if !utf8.ValidString(item.Text) {
			return item.Errorf("the prompt is not UTF-8 text: convert it, or give its ids")
		}
	}
	return nil
}
