package campaign

import (
	"reflect"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/records"
)

// fileKeys has every key of a campaign file as a json tag, but for cases and sweep, which make several of them.
type fileKeys struct {
	Campaign
	promptKeys
}

// decoder knows the short forms.
var decoder = config.Decoder{
	Alternatives: map[string]string{"triples": ", or auto"},
	Join:         joins,
	Expand: map[reflect.Type]func(*config.Node) *config.Node{
		reflect.TypeFor[map[string]string](): assignments,
		reflect.TypeFor[[]records.Prompt]():  asList,
		reflect.TypeFor[[]int32]():           pastedIDs,
		reflect.TypeFor[fileKeys]():          withoutAutoTriples,
		reflect.TypeFor[bench.Arm]():         shortArm,
		reflect.TypeFor[bench.Program]():     asList,
		reflect.TypeFor[records.Prompt]():    shortFor(map[config.Kind]string{config.Scalar: "text", config.List: "ids"}),
		reflect.TypeFor[records.Server]():    shortServer,
	},
}

func decode(keys *config.Node) (given fileKeys, err error) {
	err = decoder.Decode(keys.With("sweep", nil), &given)
	given.AutoTriples = hasAutoTriples(keys)
	return given, err
}

// checkKeys reports a key that no campaign has, or a value of the wrong kind. others are the keys that the caller has
// taken out, to suggest for a misspelling.
func checkKeys(keys *config.Node, others ...string) error {
	if _, err := axesOf(keys); err != nil {
		return err
	}
	if err := checkPrompts(keys.Get("prompts")); err != nil {
		return err
	}
	suggesting := decoder
	suggesting.Also = append([]string{"sweep"}, others...)
	return suggesting.Decode(keys.With("sweep", nil), &fileKeys{})
}

// isKey reports whether a campaign has the key.
func isKey(key string) bool {
	return decoder.Decode((&config.Node{}).With(key, &config.Node{}), &fileKeys{}) == nil
}
