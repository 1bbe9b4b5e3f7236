package tokenize

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A splitter cuts text into the words that BPE encodes one at a time. first says that nothing came before text.
type splitter func(text string, first bool) ([]string, error)

// gpt2Pattern is the pattern that the ByteLevel pre-tokenizer implies.
const gpt2Pattern = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

func newSplitter(c component) (splitter, error) {
	switch c.Type {
	case "", "Sequence":
		stages, err := buildAll(c.PreTokenizers, newSplitter)
		return inSequence(stages...), err
	case "Split":
		if c.Pattern.Literal != nil {
			return splitByPattern(regexp2.Escape(*c.Pattern.Literal), c.Behavior, c.Invert)
		}
		return splitByPattern(*cmp.Or(c.Pattern.Regex, new("")), c.Behavior, c.Invert)
	case "Digits":
		if c.IndividualDigits {
			return splitByPattern(`\p{N}`, "Isolated", false)
		}
		return splitByPattern(`\p{N}+`, "Isolated", false)
	case "ByteLevel":
		return newByteLevel(c)
	case "Metaspace":
		return newMetaspace(c)
	}
	return nil, refuse("pre_tokenizer", c.Type)
}

func inSequence(stages ...splitter) splitter {
	return func(text string, first bool) ([]string, error) {
		words := []string{text}
		for _, stage := range stages {
			var next []string
			for i, word := range words {
				parts, err := stage(word, first && i == 0)
				if err != nil {
					return nil, err
				}
				next = append(next, parts...)
			}
			words = next
		}
		return words, nil
	}
}

// rewrite is a stage that changes each word and splits nothing.
func rewrite(change func(text string, first bool) string) splitter {
	return func(text string, first bool) ([]string, error) { return []string{change(text, first)}, nil }
}

func newByteLevel(c component) (splitter, error) {
	var stages []splitter
	if enabled(c.AddPrefixSpace) {
		stages = append(stages, rewrite(func(text string, _ bool) string { return " " + strings.TrimPrefix(text, " ") }))
	}
	if enabled(c.UseRegex) {
		words, err := splitByPattern(gpt2Pattern, "Isolated", false)
		if err != nil {
			return nil, err
		}
		stages = append(stages, words)
	}
	return inSequence(append(stages, rewrite(func(text string, _ bool) string { return spellBytes(text) }))...), nil
}

// prependScheme says which pieces of text get a leading space: "always", "first" or "never".
func (c component) prependScheme() string {
	if !enabled(c.AddPrefixSpace) {
		return "never"
	}
	return cmp.Or(c.PrependScheme, "always")
}

func newMetaspace(c component) (splitter, error) {
	mark := rewrite(func(text string, first bool) string {
		text = strings.ReplaceAll(text, " ", c.Replacement)
		if scheme := c.prependScheme(); scheme == "always" || (scheme == "first" && first) {
			return c.Replacement + strings.TrimPrefix(text, c.Replacement)
		}
		return text
	})
	if !enabled(c.Split) {
		return mark, nil
	}
	words, err := splitByPattern(regexp2.Escape(c.Replacement), "MergedWithNext", false)
	return inSequence(mark, words), err
}

// joinRules say, for each behaviour, whether two neighbouring spans stay in one word, given which are delimiters.
var joinRules = map[string]func(previous, current bool) bool{
	"Isolated":           func(_, _ bool) bool { return false },
	"Removed":            func(_, _ bool) bool { return false },
	"Contiguous":         func(previous, current bool) bool { return previous == current },
	"MergedWithPrevious": func(previous, current bool) bool { return !previous && current },
	"MergedWithNext":     func(previous, current bool) bool { return previous && !current },
}

func splitByPattern(pattern, behavior string, invert bool) (splitter, error) {
	joins, known := joinRules[behavior]
	if !known {
		return nil, refuse("Split behavior", behavior)
	}
	expression, err := regexp2.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("the pre_tokenizer's pattern is not valid: %w", err)
	}
	expression.MatchTimeout = 10 * time.Second // the pattern comes from a file, and the engine backtracks

	return func(text string, _ bool) ([]string, error) {
		matches, err := expression.FindAllStringIndex(text, -1)
		var words []string
		start, end, previous := 0, 0, false
		extend := func(to int, delimiter bool) {
			if to == end {
				return
			}
			if end > start && !joins(previous, delimiter) {
				words, start = append(words, text[start:end]), end
			}
			end, previous = to, delimiter
			if delimiter && behavior == "Removed" {
				start = end
			}
		}
		for _, match := range matches {
			extend(match[0], invert)
			extend(match[1], !invert)
		}
		extend(len(text), invert)
		if end > start {
			words = append(words, text[start:end])
		}
		return words, err
	}, nil
}
