package shrink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// chancyLength is the longest prompt that may have been kept only because a shorter one passed by chance.
const chancyLength = 128

// Sentence says what it takes for the failure to show. what is the failure, such as "captured is wrong".
func (r Result) Sentence(what string) string {
	var longest, mostTokens int
	for _, prompt := range r.Prompts {
		mostTokens = max(mostTokens, prompt.MaxTokens)
		if prompt.Request == "" { // whose size is a guess, and cannot be changed
			longest = max(longest, prompt.Size())
		}
	}
	size, conditions := r.size(longest, mostTokens), r.conditions(longest, mostTokens)
	switch {
	case conditions == nil:
		return fmt.Sprintf("%s even on %s.", what, size)
	case r.Least:
		return fmt.Sprintf("%s only when %s (%s).", what, strings.Join(conditions, " and "), size)
	}
	return fmt.Sprintf("%s when %s (%s; less may do).", what, strings.Join(conditions, " and "), size)
}

func (r Result) size(longest, mostTokens int) string {
	switch count := len(r.Prompts); {
	case mostTokens == 0 && count == 1:
		return "one request"
	case mostTokens == 0:
		return fmt.Sprintf("%d requests", count)
	case count == 1:
		return fmt.Sprintf("one request, with a prompt of %s and an answer of %d", tokens(longest), mostTokens)
	default:
		return fmt.Sprintf("%d requests, with prompts of up to %s and answers of up to %d", count, tokens(longest), mostTokens)
	}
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
	add(r.Concurrency <= 1 && len(r.Prompts) > 1 && !cached && !r.gradual, "%s", r.history())
	switch {
	case r.gradual && !r.Least:
	case r.gradual && r.lengths() > 2: // or else one limit would have made them all alike
		add(true, "prompts have new lengths")
	case r.ExactLength:
		add(true, "a prompt has exactly %s", tokens(longest))
	default:
		add(longest > 1 && (!r.Chancy || longest > chancyLength), "a prompt reaches %s", tokens(longest))
	}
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
		joiner := 0
		for i, request := range requests {
			if request.After > 0 {
				joiner = i
			}
		}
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

// lengths returns how many different ones the prompts have.
func (r Result) lengths() int {
	seen := map[int]bool{}
	for _, prompt := range r.Prompts {
		seen[prompt.Size()] = true
	}
	return len(seen)
}

func (r Result) history() string {
	switch count := len(r.Prompts); {
	case count == 2:
		return fmt.Sprintf("a prompt of %s follows one of %d", tokens(r.Prompts[1].Size()), r.Prompts[0].Size())
	case 2*r.lengths() > count:
		return fmt.Sprintf("it has seen prompts of %d lengths", r.lengths())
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
