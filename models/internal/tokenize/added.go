package tokenize

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An addedToken is matched in the text whole, before BPE sees what lies around it.
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	LeftStrip  bool   `json:"lstrip"`
	RightStrip bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
}

type addedTokens struct {
	byContent map[string]addedToken
	lengths   [256][]int // for each first byte, the lengths of the tokens that start with it, ascending
}

// A segment is an added token, or the text between two of them.
type segment struct {
	text    string
	id      int32
	isToken bool
}

func (a *addedTokens) add(token addedToken) {
	if token.Content == "" {
		return
	}
	if a.byContent == nil {
		a.byContent = map[string]addedToken{}
	}
	a.byContent[token.Content] = token
	lengths := &a.lengths[token.Content[0]]
	if at, known := slices.BinarySearch(*lengths, len(token.Content)); !known {
		*lengths = slices.Insert(*lengths, at, len(token.Content))
	}
}

// cut splits text at the leftmost, longest matches.
func (a *addedTokens) cut(text string) []segment {
	var segments []segment
	taken := 0
	for at := 0; at < len(text); {
		token, found := a.longest(text[at:])
		if !found {
			at++
			continue
		}
		start, end := at, at+len(token.Content)
		at = end
		if token.SingleWord && touchesWord(text[:start], text[end:]) {
			continue
		}
		before := text[taken:start]
		if token.LeftStrip {
			before = strings.TrimRightFunc(before, unicode.IsSpace)
		}
		if token.RightStrip {
			at = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
		}
		if before != "" {
			segments = append(segments, segment{text: before})
		}
		segments, taken = append(segments, segment{id: token.ID, isToken: true}), at
	}
	if taken < len(text) {
		segments = append(segments, segment{text: text[taken:]})
	}
	return segments
}

func (a *addedTokens) longest(text string) (addedToken, bool) {
	for _, length := range slices.Backward(a.lengths[text[0]]) {
		if token, found := a.byContent[text[:min(length, len(text))]]; found {
			return token, true
		}
	}
	return addedToken{}, false
}

func touchesWord(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	word := []*unicode.RangeTable{unicode.L, unicode.M, unicode.Nd, unicode.Pc}
	return unicode.In(last, word...) || unicode.In(first, word...)
}
