package systemone

import (
	"encoding/json"
	"slices"

	"github.com/capbench/capbench/internal/problem"
)

// The route's bounds.
const (
	MaxTokens          = 16384 // in the prompt. The state is cut to fit
	MaxQuestions       = 64
	maxQuestionOptions = 256
	MaxOptions         = 1024 // of all questions together
	minLevels          = 2
	maxLevels          = 10
)

// Check refuses a request that is past the route's bounds.
func (r Request) Check() error {
	if len(r.Questions) > MaxQuestions {
		return problem.Refused("the request has %d questions, and /v1/systemone takes at most %d: split it", len(r.Questions), MaxQuestions)
	}
	total := 0
	for _, q := range r.Questions {
		options := len(q.Options)
		if q.Type == Score && (options < minLevels || options > maxLevels) {
			return problem.Refused("/v1/systemone takes %d to %d levels in a score, and question %q has %d: change its criteria",
				minLevels, maxLevels, q.ID, options)
		}
		if options > maxQuestionOptions {
			return problem.Refused("question %q has %d options, and /v1/systemone takes at most %d in one question: remove some",
				q.ID, options, maxQuestionOptions)
		}
		total += options
	}
	if total > MaxOptions {
		return problem.Refused("the request has %d options in all, and /v1/systemone takes at most %d: split it", total, MaxOptions)
	}
	return nil
}

// Media returns the name of a field that carries something other than text, such as "images", or "" if none does.
func (r Request) Media() string {
	for _, field := range r.rest {
		if !slices.Contains([]string{"images", "videos"}, field.name) {
			continue
		}
		var items []json.RawMessage
		if err := json.Unmarshal(field.value, &items); err != nil || len(items) > 0 {
			return field.name
		}
	}
	return ""
}
