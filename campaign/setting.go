package campaign

import (
	"cmp"

	"github.com/capbench/capbench/campaign/internal/config"
)

// A Setting gives a key from outside the file, as a flag or a variable does, and beats the file's value.
//
// Two keys are for settings alone, and may be repeated: "prompt" is a prompt as text, and "prompt_ids" one as token
// ids. Together they replace the file's prompts. "sweep" may be repeated too, each time as KEY=A,B,C.
type Setting struct {
	Key    string // such as "max_tokens"
	Value  string // as it would be typed
	Origin string // what an error calls it, such as "--max-tokens"; the key if empty
}

// keysOf returns settings as a layer's keys.
func keysOf(settings []Setting) *config.Node {
	keys := &config.Node{Kind: config.Map}
	prompts := &config.Node{Kind: config.List}
	sweep := &config.Node{Kind: config.Map}
	for _, s := range settings {
		value := &config.Node{Kind: config.Scalar, Text: s.Value, Origin: cmp.Or(s.Origin, s.Key)}
		switch s.Key {
		case "prompt":
			value.Quoted = true
			prompts.Items = append(prompts.Items, value)
		case "prompt_ids":
			prompts.Items = append(prompts.Items, pastedIDs(value))
		case "sweep":
			name, values := sweepSetting(value)
			sweep.Keys, sweep.Items = append(sweep.Keys, name), append(sweep.Items, values)
		default:
			keys = keys.With(s.Key, value)
		}
	}
	if prompts.Items != nil {
		keys = keys.With("prompts", prompts)
	}
	return keys.With("sweep", sweep)
}
