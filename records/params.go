package records

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Params are a campaign's point in a sweep: the value of each key that was swept, as a float64, a bool or a string.
type Params map[string]any

// Keys returns the keys in order.
func (p Params) Keys() []string { return slices.Sorted(maps.Keys(p)) }

// Text returns a value as it was written, or "" for a key that was not swept.
func (p Params) Text(key string) string {
	switch value := p[key].(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	default:
		return fmt.Sprint(value)
	}
}

// String is such as "concurrency=8 env.THREADS=2".
func (p Params) String() string {
	words := p.Keys()
	for i, key := range words {
		words[i] += "=" + p.Text(key)
	}
	return strings.Join(words, " ")
}
