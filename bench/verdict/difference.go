package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// How much of a generation is quoted on each side of a difference, and how many of an arm's best tokens.
const (
	quotedTokens     = 8
	quotedCharacters = 40
	quotedChoices    = 3
)

// firstParting returns the first token, or without ids the first character, at which two generations differ.
func firstParting(a, b sample) int {
	if hasIDs(a, b) {
		return commonPrefix(a.Tokens, b.Tokens)
	}
	return commonPrefix(a.characters(), b.characters())
}

func (s sample) characters() []rune {
	if s.Text == nil {
		return nil
	}
	return []rune(*s.Text)
}

func commonPrefix[T comparable](a, b []T) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// difference quotes two generations around a step. The caller gives the verdict.
func (j *judge) difference(a, b sample, step int) *records.Difference {
	d := &records.Difference{Workload: a.workload.Name, Prompt: a.Prompt, Step: step, InText: !hasIDs(a, b)}
	for i, s := range []sample{a, b} {
		side := records.Side{Arm: s.leg.Arm, Leg: s.leg.Number, Repeat: s.Repeat}
		if d.InText {
			side.After = string(window(s.characters(), step, step+quotedCharacters))
		} else if step < len(s.Tokens) {
			side.Token, side.After = &s.Tokens[step], j.spell(window(s.Tokens, step, step+quotedTokens))
			if s.Forced {
				side.After = j.spell(s.Tokens[step : step+1]) // its later picks did not follow from this one
			}
		}
		d.Sides[i] = side
	}
	d.Before = j.spell(window(a.Tokens, step-quotedTokens, step))
	if d.InText {
		d.Before = string(window(a.characters(), step-quotedCharacters, step))
	}
	return d
}

func window[T any](all []T, from, to int) []T {
	return all[min(max(from, 0), len(all)):min(to, len(all))]
}

// spell returns the text of tokens, with the id in brackets for any whose text is unknown.
func (j *judge) spell(tokens []int32) string {
	var text strings.Builder
	for _, token := range tokens {
		if piece, known := j.pieces[token]; known {
			text.WriteString(piece)
		} else {
			fmt.Fprintf(&text, "[%d]", token)
		}
	}
	return text.String()
}

func (j *judge) choices(top []records.Logit, picks [2]int32) []records.Choice {
	var choices []records.Choice
	for i, logit := range top {
		if i < quotedChoices || slices.Contains(picks[:], logit.Token) {
			choices = append(choices, records.Choice{Token: logit.Token, Text: j.pieces[logit.Token], Logit: logit.Value, Unrounded: logit.Unrounded})
		}
	}
	return choices
}

// demandOf words a match that was not met.
func demandOf(match records.Match) string {
	if match == records.MatchIdentical {
		return "the arms must not differ at all"
	}
	return "the arms may part only at near-ties"
}
