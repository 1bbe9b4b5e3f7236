package campaign

import (
	"regexp"
	"strings"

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

// hasAutoTriples reports whether a campaign's triples are the word auto.
func hasAutoTriples(campaign *config.Node) bool {
	triples := campaign.Get("triples")
	return triples != nil && triples.Kind == config.Scalar && strings.EqualFold(strings.TrimSpace(triples.Text), "auto")
}

// withoutAutoTriples leaves triples only if it is meant to be a number.
func withoutAutoTriples(campaign *config.Node) *config.Node {
	if hasAutoTriples(campaign) {
		return campaign.With("triples", nil)
	}
	return campaign
}

var shortArm = shortFor(map[config.Kind]string{config.Scalar: "name"})

// shortFor lets a bare value stand for a map with only that value, under the key for its kind.
func shortFor(keys map[config.Kind]string) func(*config.Node) *config.Node {
	return func(n *config.Node) *config.Node {
		if key, isShort := keys[n.Kind]; isShort {
			return (&config.Node{Origin: n.Origin}).With(key, n)
		}
		return n
	}
}

// asList lets a bare value stand for a list of one.
func asList(n *config.Node) *config.Node {
	if n.Kind == config.Scalar {
		return &config.Node{Kind: config.List, Items: []*config.Node{n}, Origin: n.Origin}
	}
	return n
}
