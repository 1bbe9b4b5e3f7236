package textfile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Exact is a JSON string with the bytes that it was sent with. A plain string has every byte that is not UTF-8, and
// every lone surrogate, replaced by one and the same character, so that texts which differ come out equal.
type Exact string

// escape matches a surrogate pair before it matches either half.
var escape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.`)

// UnmarshalJSON implements [json.Unmarshaler].
func (e *Exact) UnmarshalJSON(data []byte) error {
	var repaired string
	err := json.Unmarshal(data, &repaired)
	*e = Exact(repaired)
	if err == nil && strings.ContainsRune(repaired, utf8.RuneError) {
		*e = Exact(escape.ReplaceAllStringFunc(string(data[1:len(data)-1]), unescape))
	}
	return err
}

func unescape(sequence string) (text string) {
	code, err := strconv.ParseUint(sequence[2:], 16, 16)
	switch {
	case err != nil || !utf16.IsSurrogate(rune(code)):
		_ = json.Unmarshal([]byte(`"`+sequence+`"`), &text) // it is part of a string that was valid
		return text
	case code>>7 == 0xdc80>>7: // Python's way to carry a byte that is not UTF-8
		return string([]byte{byte(code)})
	}
	return string([]byte{0xed, 0x80 | byte(code>>6)&0x3f, 0x80 | byte(code)&0x3f})
}

// Spelled returns valid UTF-8 in which texts that differ still do: a byte that is no part of a character becomes the
// replacement character and its value, as in "�[ff]".
func Spelled(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var spelled strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		spelled.WriteRune(r)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&spelled, "[%02x]", text[0])
		}
		text = text[size:]
	}
	return spelled.String()
}
