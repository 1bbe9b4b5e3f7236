package completions

import (
	"strings"

	"github.com/capbench/capbench/internal/jsonmap"
)

// Changes are what a user's server needs in each request, besides what its API usually takes.
type Changes struct {
	Request map[string]any // laid over the body
	Omit    []string       // fields to leave out, with a dot before a field within another
	Headers map[string]string
	Secrets []string // within the headers
}

// apply leaves the changes' own maps as they are, since every request in flight shares them.
func (ch Changes) apply(body map[string]any) map[string]any {
	body = jsonmap.Merged(body, ch.Request)
	for _, path := range ch.Omit {
		body = jsonmap.Without(body, strings.Split(path, "."))
	}
	return body
}
