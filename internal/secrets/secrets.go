// Package secrets finds values that look like credentials, and keeps them out of records and logs.
package secrets

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Hidden stands where a secret was.
const Hidden = "<secret>"

// minLength spares values such as "1" and "true", which would otherwise be blanked out of all other text.
const minLength = 6

// A Set is the secrets found so far. The zero value is empty.
type Set struct{ values []string }

// Add adds a value that is known to be secret.
func (s *Set) Add(value string) {
	if len(value) >= minLength && !slices.Contains(s.values, value) {
		s.values = append(s.values, value)
		// Longest first, in case one contains another.
		slices.SortFunc(s.values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	}
}

// AddVariable adds a variable's value if its name gives it away, and any part that looks like a credential: in a URL,
// a header, JSON or a list of settings.
func (s *Set) AddVariable(name, value string) {
	if isSecret(name, value) {
		s.Add(value)
	}
	for _, at := range find(name, value) {
		s.Add(value[at[0]:at[1]])
		if decoded, err := url.PathUnescape(value[at[0]:at[1]]); err == nil { // an engine may print it either way
			s.Add(decoded)
		}
	}
	// It may be a command line itself, as after sh -c.
	words := strings.FieldsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"';`, r) })
	if len(words) > 1 && !prose.MatchString(name) {
		s.AddArgs(words)
	}
}

// AddArgs adds the secrets in a command line, such as what follows --api-key.
func (s *Set) AddArgs(args []string) {
	for _, arg := range argumentsOf(args) {
		s.AddVariable(arg.name, arg.value)
	}
}

// Longest returns the length of the longest secret.
func (s *Set) Longest() int {
	if len(s.values) == 0 {
		return 0
	}
	return len(s.values[0])
}

// Hide returns text without the secrets.
func (s *Set) Hide(text string) string {
	for _, value := range s.values {
		text = strings.ReplaceAll(text, value, Hidden)
	}
	return text
}

// HideValue returns the value of a variable or a flag without its secrets, however short they are.
func (s *Set) HideValue(name, value string) string {
	if isSecret(name, value) {
		return Hidden
	}
	spans := find(name, value)
	slices.SortFunc(spans, func(a, b []int) int { return a[0] - b[0] })
	var hidden strings.Builder
	end := 0
	for _, at := range spans {
		if at[0] >= end {
			hidden.WriteString(s.Hide(value[end:at[0]]) + Hidden)
		}
		end = max(end, at[1])
	}
	return hidden.String() + s.Hide(value[end:])
}

// HideArgs returns a command line without its secrets.
func (s *Set) HideArgs(args []string) []string {
	hidden := slices.Clone(args)
	for i, arg := range argumentsOf(args) {
		hidden[i] = s.Hide(arg.prefix) + s.HideValue(arg.name, arg.value)
	}
	return hidden
}

// HideVariables returns env with secret variables by name only, however short their values.
func (s *Set) HideVariables(env map[string]string) map[string]string {
	hidden := make(map[string]string, len(env))
	for name, value := range env {
		hidden[name] = s.HideValue(name, value)
	}
	return hidden
}

// Unfinished returns how many bytes at the end of text could be the start of a secret.
func (s *Set) Unfinished(text string) int {
	for length := min(len(text), s.Longest()-1); length > 0; length-- {
		for _, value := range s.values {
			if len(value) > length && strings.HasPrefix(value, text[len(text)-length:]) {
				return length
			}
		}
	}
	return 0
}
