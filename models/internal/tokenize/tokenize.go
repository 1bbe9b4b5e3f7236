// Package tokenize converts between text and token ids by byte-level or byte-fallback BPE, as a tokenizer.json or a
// GGUF file describes it. A component that is not implemented is refused by name.
package tokenize

import (
	"strings"
	"unicode/utf8"

	"github.com/capbench/capbench/internal/problem"
)

const (
	maxFileBytes = 64 << 20
	maxTextBytes = 8 << 20
	maxID        = 1 << 22
)

// A Tokenizer converts between text and token ids. It is safe for concurrent use.
type Tokenizer struct {
	rawTokens, normalizedTokens addedTokens // matched before and after the normalizer runs
	normalize                   normalizer
	split                       splitter
	model                       *bpe
	prefix, suffix              []int32
	decode                      decoder
	pieces                      map[int32]string
}

// SplitBy makes a byte-level tokenizer cut text into words by the given pattern, in place of its own. Call it before
// the tokenizer is shared.
func (t *Tokenizer) SplitBy(pattern string) error {
	words, err := splitByPattern(pattern, "Isolated", false)
	if err != nil {
		return err
	}
	t.split = inSequence(words, rewrite(func(text string, _ bool) string { return spellBytes(text) }))
	return nil
}

// Encode returns the ids of text, between the special tokens that the tokenizer adds.
func (t *Tokenizer) Encode(text string) ([]int32, error) {
	if len(text) > maxTextBytes {
		return nil, problem.BadInput("the text is longer than the limit of %d MiB: shorten it", maxTextBytes>>20)
	}
	if !utf8.ValidString(text) {
		return nil, problem.BadInput("the text is not valid UTF-8: convert it, or give ids")
	}
	ids := append([]int32{}, t.prefix...)
	for i, outer := range t.rawTokens.cut(text) {
		if outer.isToken {
			ids = append(ids, outer.id)
			continue
		}
		for j, inner := range t.normalizedTokens.cut(t.normalize(outer.text)) {
			if inner.isToken {
				ids = append(ids, inner.id)
				continue
			}
			words, err := t.split(inner.text, i == 0 && j == 0)
			if err != nil {
				return nil, problem.BadInput("the tokenizer's pattern cannot split this text: shorten it, or give ids")
			}
			for _, word := range words {
				ids = t.model.encode(ids, word)
			}
		}
	}
	return append(ids, t.suffix...), nil
}

// Decode returns the text of ids, without those that the tokenizer lacks.
func (t *Tokenizer) Decode(ids []int32) string {
	pieces := make([]string, 0, len(ids))
	for _, id := range ids {
		if piece, known := t.pieces[id]; known {
			pieces = append(pieces, piece)
		}
	}
	return strings.Join(t.decode(pieces), "")
}

// chain returns a function that applies each of stages in turn.
func chain[T any](stages []func(T) T) func(T) T {
	return func(value T) T {
		for _, stage := range stages {
			value = stage(value)
		}
		return value
	}
}
