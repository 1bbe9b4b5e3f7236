package campaign

import (
	"reflect"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/records"
)

// decoder knows the short forms. The keys themselves are the json tags of [Campaign] and of the types within it.
var decoder = config.Decoder{
	Also:         []string{"cases"},
	Alternatives: map[string]string{"triples": ", or auto"},
	Expand: map[reflect.Type]func(*config.Node) *config.Node{
		reflect.TypeFor[Campaign]():       withoutAutoTriples,
		reflect.TypeFor[bench.Arm]():      shortFor(map[config.Kind]string{config.Scalar: "name"}),
		reflect.TypeFor[bench.Program]():  asList,
		reflect.TypeFor[records.Prompt](): shortFor(map[config.Kind]string{config.Scalar: "text", config.List: "ids"}),
		reflect.TypeFor[records.Server](): shortFor(map[config.Kind]string{config.Scalar: "api"}),
	},
}

func decode(keys *config.Node) (c Campaign, err error) {
	err = decoder.Decode(keys, &c)
	c.AutoTriples = hasAutoTriples(keys)
	return c, err
}

// checkKeys reports a key that no campaign has, or a value of the wrong kind.
func checkKeys(keys *config.Node) error {
	_, err := decode(keys)
	return err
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
