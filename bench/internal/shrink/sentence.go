package shrink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// Sentence says what it takes for the failure to show. what is the failure, such as "captured is wrong".
func (r Result) Sentence(what string) string {
	var longest, mostTokens int
	for _, prompt := range r.Prompts {
		longest, mostTokens = max(longest, prompt.Size()), max(mostTokens, prompt.MaxTokens)
	}
	size := fmt.Sprintf("%d requests, with prompts of up to %s and answers of up to %d", len(r.Prompts), tokens(longest), mostTokens)
	if len(r.Prompts) == 1 {
		size = fmt.Sprintf("one request, with a prompt of %s and an answer of %d", tokens(longest), mostTokens)
	}
	conditions := r.conditions(longest, mostTokens)
	switch {
	case conditions == nil:
		return fmt.Sprintf("%s even on %s.", what, size)
	case r.Least:
		return fmt.Sprintf("%s only when %s (%s).", what, strings.Join(conditions, " and "), size)
	}
	return fmt.Sprintf("%s when %s (%s; less may do).", what, strings.Join(conditions, " and "), size)
}

func (r Result) conditions(longest, mostTokens int) (conditions []string) {
	add := func(holds bool, format string, args ...any) {
		if holds {
			conditions = append(conditions, fmt.Sprintf(format, args...))
		}
	}
	having := func(has func(records.Prompt) bool) (records.Prompt, bool) {
		at := slices.IndexFunc(r.Prompts, has)
		return r.Prompts[max(at, 0)], at >= 0
	}
	_, cached := having(func(p records.Prompt) bool { return p.Cache })
	sampled, samples := having(func(p records.Prompt) bool { return p.Temperature > 0 })
	named, namesModel := having(func(p records.Prompt) bool { return p.Model != "" })
	add(r.Concurrency > 1, "%s", r.batch())
	add(cached, "a prompt hits the prefix cache")
	add(samples, "it samples, here at temperature %g", sampled.Temperature)
	add(namesModel, "it runs model %q", named.Model)
	add(r.Concurrency <= 1 && len(r.Prompts) > 1 && !cached, "%s", r.history())
	add(r.ExactLength, "a prompt has exactly %s", tokens(longest))
	add(!r.ExactLength && longest > 1, "a prompt reaches %s", tokens(longest))
	const soon = 16 // whatever goes wrong needs some steps to show
	add(mostTokens > soon && (r.Concurrency <= 1 || mostTokens > racyTokens), "an answer reaches %s", tokens(mostTokens))
	add(r.Processes > 1, "the process is one of a few in %d", r.Processes)
	return conditions
}

// batch describes the last of the fullest waves.
func (r Result) batch() (text string) {
	for _, wave := range r.waves() {
		if wave.InFlight < r.Concurrency {
			continue
		}
		requests := r.Prompts[wave.From:wave.To]
		joiner := slices.IndexFunc(requests, func(p records.Prompt) bool { return p.After > 0 })
		switch {
		case len(requests) > wave.InFlight:
			text = fmt.Sprintf("a request takes over one of %d slots", wave.InFlight)
		case joiner > 0:
			text = fmt.Sprintf("a request joins a batch of %d", joiner)
		case slices.ContainsFunc(requests, func(p records.Prompt) bool { return p.MaxTokens != requests[0].MaxTokens }):
			text = fmt.Sprintf("a batch of %d drains", wave.InFlight)
		default:
			text = fmt.Sprintf("%d requests are in flight", wave.InFlight)
		}
	}
	return text
}

func (r Result) history() string {
	lengths := map[int]bool{}
	for _, prompt := range r.Prompts {
		lengths[prompt.Size()] = true
	}
	switch count := len(r.Prompts); {
	case count == 2:
		return fmt.Sprintf("a prompt of %s follows one of %d", tokens(r.Prompts[1].Size()), r.Prompts[0].Size())
	case 2*len(lengths) > count:
		return fmt.Sprintf("it has seen prompts of %d lengths", len(lengths))
	default:
		return fmt.Sprintf("it has served %d requests", count)
	}
}

func tokens(count int) string {
	if count == 1 {
		return "1 token"
	}
	return fmt.Sprintf("%d tokens", count)
}
