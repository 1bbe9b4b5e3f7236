package main

import (
	"reflect"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/internal/config"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

const maxCases = 256

// A campaign is one case of a campaign file, with the variables and flags laid over it.
type campaign struct {
	bench.Spec
	gateSettings
	Record string `json:"record"`
	Python string `json:"python"`
}

var campaignDecoder = config.Decoder{
	Also: []string{"cases"},
	Expand: map[reflect.Type]func(*config.Node) *config.Node{
		reflect.TypeFor[records.Server](): shortFor(map[config.Kind]string{config.Scalar: "api"}),
		reflect.TypeFor[bench.Program]():  asList,
		reflect.TypeFor[campaign]():       withoutAutoTriples,
		reflect.TypeFor[records.Prompt](): shortFor(map[config.Kind]string{config.Scalar: "text", config.List: "ids"}),
		reflect.TypeFor[bench.Arm]():      shortFor(map[config.Kind]string{config.Scalar: "name"}),
	},
}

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

// campaigns returns one campaign for each case of the file named in args, if there is one.
func (s *settings) campaigns(args []string) (all []campaign, hasCases bool, err error) {
	defer func() { err = explainTriples(err) }()
	file := &config.Node{Kind: config.Map}
	if len(args) > 0 {
		if file, err = config.Read(args[0]); err != nil {
			return nil, false, err
		}
		if file.Kind == config.Map && len(file.Keys) == 0 {
			return nil, false, problem.BadInput("%s has no keys: fill it in, or leave it out to run the built-in arms", args[0])
		}
	}
	// The file must be sound by itself, even where a flag or a case replaces one of its values.
	shared, cases := file.With("cases", nil), file.Get("cases")
	if err := campaignDecoder.Decode(shared, &campaign{}); err != nil {
		return nil, false, err
	}
	variants := []*config.Node{{Kind: config.Map}}
	if hasCases = cases != nil && cases.Kind != config.Null; hasCases {
		if variants = cases.Items; cases.Kind != config.List || len(variants) == 0 || len(variants) > maxCases {
			return nil, false, cases.Errorf("cases must be a list of from 1 to %d maps, such as [{model: seeded:tiny}]", maxCases)
		}
	}
	for i, variant := range variants {
		if variant.Kind != config.Map || variant.Get("cases") != nil {
			return nil, false, variant.Errorf("cases[%d] must be a map of the keys to change, such as {model: seeded:tiny}, with no cases of its own", i)
		}
		if err := campaignDecoder.Decode(variant, &campaign{}); err != nil {
			return nil, false, err
		}
		merged := shared
		for k, key := range variant.Keys {
			merged = merged.With(key, variant.Items[k])
		}
		var c campaign
		if err := campaignDecoder.Decode(s.over(merged), &c); err != nil {
			return nil, false, err
		}
		c.AutoTriples = hasAutoTriples(s.over(merged))
		all = append(all, c)
	}
	return all, hasCases, nil
}
