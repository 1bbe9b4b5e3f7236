package decide

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// render returns a value as the prompt has it: a string as it is, and anything else as [compact] JSON.
func render(value json.RawMessage) (string, error) {
	var text string
	if bytes.HasPrefix(bytes.TrimSpace(value), []byte(`"`)) {
		err := json.Unmarshal(value, &text)
		return text, err
	}
	return compact(value)
}

// compact spells a value as the model saw it in training, which is as Python writes what it has read: with no spaces,
// sorted keys, and no escapes but those that JSON demands.
func compact(value json.RawMessage) (string, error) {
	var decoded any
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	if err := decoder.Decode(&decoded); err != nil {
		return "", err
	}
	return string(appendValue(nil, decoded)), nil
}

func appendValue(out []byte, value any) []byte {
	switch value := value.(type) {
	case nil:
		return append(out, "null"...)
	case string:
		return appendString(out, value)
	case json.Number:
		return append(out, spellNumber(value)...)
	case []any:
		out = append(out, '[')
		for i, element := range value {
			out = appendValue(appendComma(out, i), element)
		}
		return append(out, ']')
	case map[string]any:
		out = append(out, '{')
		for i, key := range slices.Sorted(maps.Keys(value)) {
			out = append(appendString(appendComma(out, i), key), ':')
			out = appendValue(out, value[key])
		}
		return append(out, '}')
	}
	return fmt.Append(out, value)
}

func appendComma(out []byte, index int) []byte {
	if index == 0 {
		return out
	}
	return append(out, ',')
}

func appendString(out []byte, text string) []byte {
	const special, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out = append(out, '"')
	for _, c := range []byte(text) {
		switch at := strings.IndexByte(special, c); {
		case at >= 0:
			out = append(out, '\\', letters[at])
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}

// spellNumber keeps an integer's digits, however many. Any other number becomes the shortest text of its nearest float64,
// which always has a point or an exponent.
func spellNumber(number json.Number) string {
	if number == "-0" {
		return "0"
	}
	if !strings.ContainsAny(string(number), ".eE") {
		return string(number)
	}
	value, _ := number.Float64() // one that is out of range comes back infinite
	switch size := math.Abs(value); {
	case math.IsInf(value, 1):
		return "Infinity"
	case math.IsInf(value, -1):
		return "-Infinity"
	case size >= 1e16 || (size < 1e-4 && size != 0):
		return strconv.FormatFloat(value, 'e', -1, 64)
	case value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}
