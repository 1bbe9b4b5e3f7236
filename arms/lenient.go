package arms

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/capbench/capbench/records"
)

// jsonValue matches a string, so that nothing inside one is touched, a number, or what Python writes for one that JSON lacks.
var jsonValue = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN|-?\d[\d.eE+-]*`)

// laterKeys came to the protocol after its first release, so an engine may have had them for something of its own.
var laterKeys = []string{
	"prompt_tokens", "passes", "captures", "capture_s", "capture_bytes", "decode_counts", "wave_replays", "left",
	"concurrency", "max_tokens", "temperature", "seed", "model", "buckets",
}

// tidied rewrites a line of results from the way that engines write one into the way that Go reads it. A whole number
// may be written as 63.0, a truth value as 1, a note as any value, and a key of ours may be the engine's own.
func tidied(line []byte) []byte {
	line = jsonValue.ReplaceAllFunc(line, func(value []byte) []byte {
		number, err := strconv.ParseFloat(string(value), 64)
		switch {
		case err != nil:
		case math.IsNaN(number) || math.IsInf(number, 0):
			return strconv.AppendQuote(nil, string(value)) // an error only under a key that counts
		case number == math.Trunc(number) && math.Abs(number) < 1<<53:
			return strconv.AppendInt(nil, int64(number), 10)
		}
		return value
	})
	var keys map[string]json.RawMessage
	if json.Unmarshal(line, &keys) != nil {
		return line
	}
	if !bytes.HasPrefix(keys["stream"], []byte("{")) {
		delete(keys, "stream")
	}
	delete(keys, "wall_s") // only capbench's own clock gives that
	delete(keys, "calls")  // in a record it is capbench's own
	for _, key := range []string{"left", "nonfinite", "forced", "includes_prefill", "output_omitted"} {
		if truth, err := strconv.ParseBool(string(keys[key])); err == nil {
			keys[key] = strconv.AppendBool(nil, truth)
		}
	}
	for _, key := range laterKeys {
		alone, _ := json.Marshal(map[string]json.RawMessage{key: keys[key]}) // it was JSON
		if json.Unmarshal(alone, new(records.Generation)) != nil {
			delete(keys, key)
		}
	}
	tidyTop(keys)
	var notes map[string]json.RawMessage
	if json.Unmarshal(keys["notes"], &notes) == nil {
		for name, note := range notes {
			if note[0] != '"' {
				notes[name], _ = json.Marshal(string(note)) // it is text
			}
		}
		keys["notes"], _ = json.Marshal(notes) // they are all valid
	}
	line, _ = json.Marshal(keys)
	return line
}

// tidyTop takes the logits that are no numbers out of "top". Minus infinity is only that of a token that was ruled out.
func tidyTop(keys map[string]json.RawMessage) {
	var top [][][]any
	if json.Unmarshal(keys["top"], &top) != nil {
		return
	}
	for step := range top {
		top[step] = slices.DeleteFunc(top[step], func(entry []any) bool {
			broken := slices.Contains(entry, any("NaN")) || slices.Contains(entry, any("Infinity"))
			if broken {
				keys["nonfinite"] = json.RawMessage("true")
			}
			return broken || slices.Contains(entry, any("-Infinity"))
		})
	}
	keys["top"], _ = json.Marshal(top) // it was JSON
}
