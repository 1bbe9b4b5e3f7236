package protocol

import (
	"cmp"
	"math"
	"slices"
)

// TokensFor returns how many tokens are asked for with one of the prompts.
func (r Request) TokensFor(prompt int) int { return cmp.Or(r.Prompts[prompt].MaxTokens, r.MaxTokens) }

// Echo says in a result that the request's concurrency and all of its prompt's own keys were honoured.
func (r Request) Echo(result *Result) {
	prompt := r.Prompts[result.Prompt]
	result.MaxTokens, result.Model = prompt.MaxTokens, prompt.Model
	result.Temperature, result.Seed = prompt.Temperature, prompt.Seed
	if r.Concurrency > 1 {
		result.Concurrency = r.Concurrency
	}
}

// Ignored returns the keys of the request that make a difference, and that one of the results does not echo.
func (r Request) Ignored(results []Result) (keys []string) {
	const rounding = 1e-6 // an engine may keep a temperature as float32
	note := func(key string, ignored bool) {
		if ignored && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	for _, result := range results {
		prompt := r.Prompts[result.Prompt]
		note("concurrency", r.Concurrency > 1 && result.Concurrency != r.Concurrency)
		note("max_tokens", r.TokensFor(result.Prompt) != cmp.Or(result.MaxTokens, r.MaxTokens))
		note("temperature", prompt.Temperature > 0 && math.Abs(result.Temperature-prompt.Temperature) > rounding)
		note("seed", prompt.Temperature > 0 && result.Seed != prompt.Seed)
		note("model", prompt.Model != "" && result.Model != prompt.Model)
	}
	return keys
}
