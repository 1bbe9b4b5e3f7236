package bench

import (
	"slices"
	"time"

	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/models"
	"github.com/capbench/capbench/records"
)

// withDefaults fills in what the spec leaves out. A simulator takes seconds a token, so it gets little to do.
func (s Spec) withDefaults(simulated bool) Spec {
	tokens, repeat, triples, processes := 64, 5, verdict.MinTriples, 15
	timeout, budget, prompt := 10*time.Minute, 10*time.Minute, "The capital of France is"
	if simulated {
		tokens, repeat, triples, processes = 3, 2, 1, 0
		timeout, budget, prompt = time.Hour, 10*time.Hour, "Hi"
	}
	if s.Prompts == nil {
		s.Prompts = []records.Prompt{{Text: prompt}}
	}
	warmup := 1
	for _, arm := range s.Arms {
		warmup = max(warmup, arm.preset().Warmup)
	}

	fill(&s.Seed, 1)
	fill(&s.MaxTokens, tokens)
	fill(&s.Calls, 64)
	fill(&s.Repeat, repeat)
	fill(&s.Warmup, warmup)
	fill(&s.Triples, triples)
	fill(&s.Timeout, timeout)
	fill(&s.Concurrency, 1)

	fill(&s.Battery, true)
	fill(&s.Processes, processes)
	fill(&s.LongestPrompt, slices.Max(verdict.Buckets()))
	fill(&s.Budget, budget)
	fill(&s.Logits, true)

	fill(&s.Equivalence, 0.02)
	fill(&s.NearTie, 0.5)
	fill(&s.MeanKL, 1e-4)
	fill(&s.MaxKL, 1e-2)
	fill(&s.Disagreements, 0)
	return s
}

func fill[T any](setting **T, value T) {
	if *setting == nil {
		*setting = &value
	}
}

// defaultModel is for built-in arms. A simulator gets one that it can finish.
func defaultModel(task records.Task, simulated bool) string {
	switch {
	case task == records.Decide:
		return decide.DefaultModel
	case simulated:
		return "seeded:tiny"
	}
	return models.DefaultPreset
}
