package bench

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/spelling"
	"github.com/capbench/capbench/records"
)

// The limits of a campaign. They keep a leg's line within what a record holds.
const (
	maxArms        = 64
	maxPrompts     = 1000
	maxPromptBytes = 8 << 20 // all prompts together
	maxNewTokens   = 1 << 17
	maxRepeat      = 10_000
	maxTriples     = 10_000
	maxTimedLegs   = 30_000
	maxLegTokens   = 1 << 23
	maxNameBytes   = 1000
	maxConcurrency = 512

	maxMadeUpLength = 1 << 20
	maxTemperature  = 100
)

// Validate checks all that can be checked without opening a model, a device or a program.
func (s Spec) Validate(mode records.Mode) error {
	_, err := s.normalized(mode)
	return err
}

// normalized returns a checked copy, in which each arm is whole by itself.
func (s Spec) normalized(mode records.Mode) (_ Spec, err error) {
	if s.Arms, err = s.WholeArms(); err != nil {
		return s, err
	}
	s.Task, s.Waivers = s.Arms[0].task, slices.Clone(s.Waivers)
	if err := s.checkTaskKeys(); err != nil {
		return s, err
	}
	if err := s.applySelfCheck(mode); err != nil {
		return s, err
	}
	return s, s.withDefaults(false).validate(mode)
}

// validate needs the defaults to be in.
func (s Spec) validate(mode records.Mode) error {
	promptBytes, mostTokens := 0, *s.MaxTokens
	for i, prompt := range s.Prompts {
		if err := validatePrompt(i, prompt); err != nil {
			return err
		}
		promptBytes += len(prompt.Text) + len(prompt.Request) + 4*max(len(prompt.IDs), prompt.Length)
		mostTokens = max(mostTokens, prompt.MaxTokens)
	}
	if err := cmp.Or(
		inRange("max_tokens", *s.MaxTokens, 2, maxNewTokens), inRange("repeat", *s.Repeat, 1, maxRepeat),
		inRange("warmup", *s.Warmup, 0, maxRepeat), inRange("triples", *s.Triples, 1, maxTriples),
		inRange("timeout", *s.Timeout, time.Millisecond, 1000*time.Hour), inRange("concurrency", *s.Concurrency, 1, maxConcurrency),
		inRange("budget", *s.Budget, time.Second, 1000*time.Hour), inRange("calls", *s.Calls, 2, maxCalls),
		inRange("processes", *s.Processes, 0, 1000), inRange("longest_prompt", *s.LongestPrompt, 1, slices.Max(verdict.Buckets())),
		inRange("equivalence", *s.Equivalence, 0, 0.5), inRange("near_tie", *s.NearTie, 0, 100),
		inRange("mean_kl", *s.MeanKL, 0, 100), inRange("max_kl", *s.MaxKL, 0, 100), inRange("disagreements", *s.Disagreements, 0, maxLegTokens),
	); err != nil {
		return err
	}
	switch legTokens := s.requests(mode) * *s.Repeat * mostTokens; {
	case len(s.Prompts) == 0 || len(s.Prompts) > maxPrompts || promptBytes > maxPromptBytes:
		return problem.BadInput("there are %d prompts of %d bytes: give from 1 to %d, of at most %d MiB together", len(s.Prompts), promptBytes, maxPrompts, maxPromptBytes>>20)
	case mode == records.Run && *s.Warmup >= *s.Repeat:
		return problem.BadInput("repeat (--repeat) is %d and warmup (--warmup) is %d, so no repeat is warm: raise repeat or lower warmup", *s.Repeat, *s.Warmup)
	case len(s.Arms)**s.Triples > maxTimedLegs:
		return problem.BadInput("%d triples of %d arms are more timed legs than the limit of %d: lower triples (--triples)", *s.Triples, len(s.Arms), maxTimedLegs)
	case legTokens > maxLegTokens:
		return problem.BadInput("a leg would make %d tokens, over the limit of %d: lower repeat or max_tokens, or use fewer prompts", legTokens, maxLegTokens)
	}
	if at := slices.IndexFunc(s.Arms, func(arm Arm) bool { return arm.isScraped() }); at >= 0 && *s.Concurrency > 1 {
		return problem.BadInput("concurrency (--concurrency) is %d, but arm %q is read by patterns, one request at a time: set it to 1, or remove that arm", *s.Concurrency, s.Arms[at].Name)
	}
	return s.validateWaivers()
}

func validatePrompt(i int, prompt records.Prompt) error {
	switch given := prompt.Text != "" || len(prompt.IDs) > 0 || prompt.Messages != nil || prompt.Request != ""; {
	case given && (prompt.Length != 0 || prompt.Variant != 0):
		return problem.BadInput("prompt %d has text or ids, and length and variant are for making one up: keep one or the other", i)
	case !given && prompt.Length == 0:
		return problem.BadInput("prompt %d is empty: give some text, ids or messages, or a length", i)
	case prompt.Seed != 0 && prompt.Temperature == 0:
		return problem.BadInput("prompt %d has a seed, which does nothing in greedy decoding: give it a temperature, or remove seed", i)
	case prompt.MaxTokens == 1:
		return problem.BadInput("prompt %d has max_tokens 1, and so no decode step: set it to 2 or more", i)
	}
	for _, id := range prompt.IDs {
		if id < 0 {
			return problem.BadInput("token id %d is outside the vocabulary: ids start at 0", id)
		}
	}
	return cmp.Or(
		validateChat(i, prompt.Messages),
		promptKey(i, "length", prompt.Length, maxMadeUpLength),
		promptKey(i, "max_tokens", prompt.MaxTokens, maxNewTokens),
		promptKey(i, "after", prompt.After, maxNewTokens),
		promptKey(i, "temperature", prompt.Temperature, maxTemperature),
		promptKey(i, "seed", prompt.Seed, math.MaxUint32-1), // llama.cpp takes the next for "any"
	)
}

func promptKey[T int | int64 | float64](prompt int, key string, value, most T) error {
	if value >= 0 && value <= most {
		return nil
	}
	return problem.BadInput("the %s of prompt %d is %v: set it from 0 to %v", key, prompt, value, most)
}

// requests returns how many a repeat has. The prompts are asked in turn until there are enough to fill every slot,
// and in a timed run to fill them in each round, unless the prompts say when they start.
func (s Spec) requests(mode records.Mode) int {
	prompts, slots := max(len(s.Prompts), 1), *s.Concurrency
	switch {
	case slices.ContainsFunc(s.Prompts, func(p records.Prompt) bool { return p.Wait || p.After > 0 }):
		return prompts
	case mode == records.Run:
		return (prompts + slots - 1) / slots * slots
	}
	return (slots + prompts - 1) / prompts * prompts
}

func inRange[T int | float64 | time.Duration](key string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	return problem.BadInput("%s (--%s) is %v: set it from %v to %v", key, strings.ReplaceAll(key, "_", "-"), value, least, most)
}

func (s Spec) validateWaivers() error {
	var names []string
	for _, arm := range s.Arms {
		names = append(names, arm.Name)
	}
	for i := range s.Waivers {
		waiver := &s.Waivers[i]
		if !slices.Contains(names, waiver.Arm) {
			return problem.BadInput("a waiver names arm %q, which the campaign lacks: did you mean %q?", waiver.Arm, problem.Nearest(waiver.Arm, names))
		}
		if gate := string(waiver.Gate); spelling.SameWord(gate, "outputs") || spelling.SameWord(gate, "answers") {
			waiver.Gate = records.GateTokens // which reports call so in other tasks
		}
		if err := choose("a waiver's gate", &waiver.Gate, records.GateTokens, records.GateReplays, records.GateLogits, records.GateMemory, records.GateHostFree, records.GateSpeed); err != nil {
			return err
		}
	}
	return nil
}

// choose gives a setting the spelling that it has among choices. "" among them allows leaving it out.
func choose[T ~string](key string, value *T, choices ...T) error {
	given := *value
	if at := slices.IndexFunc(choices, func(choice T) bool { return spelling.SameWord(string(choice), string(given)) }); at >= 0 {
		*value = choices[at]
		return nil
	}
	var names []string
	for _, choice := range choices {
		if choice != "" {
			names = append(names, string(choice))
		}
	}
	return problem.BadInput("%s is %q: use one of %s", key, given, strings.Join(names, ", "))
}
