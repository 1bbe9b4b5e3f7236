package records

import (
	"cmp"
	"slices"
	"strings"
)

// A Prompt is one request of a workload. It has text, ids or both, or else the length of one to make up.
type Prompt struct {
	Text string  `json:"text,omitempty"`
	IDs  []int32 `json:"ids,omitempty"`
	// Messages make it a chat. Text and IDs are then what the model's template made of them, if capbench applied it.
	Messages []Message `json:"messages,omitempty"`
	// Request is a System One body, as JSON, for [Decide].
	Request string `json:"request,omitempty"`
	// Length asks for a made-up prompt of so many tokens, and Variant picks which. A longer one of the same variant
	// begins with the shorter.
	Length  int `json:"length,omitempty"`
	Variant int `json:"variant,omitempty"`

	MaxTokens   int     `json:"max_tokens,omitempty"`  // in place of the workload's
	Temperature float64 `json:"temperature,omitempty"` // 0 is greedy
	Seed        int64   `json:"seed,omitempty"`        // of the draws, if there is a temperature
	Model       string  `json:"model,omitempty"`       // another of the engine's models or adapters
	Cache       bool    `json:"cache,omitempty"`       // the engine may use its prefix cache

	// Under concurrency, prompts start in order as slots come free. Wait holds this one back until all before it
	// have ended, and After until the one before it has made so many tokens.
	Wait  bool `json:"wait,omitempty"`
	After int  `json:"after,omitempty"`
	// Leave has the client go away in the middle of a decision.
	Leave bool `json:"leave,omitempty"`
}

// TokensFor returns how many tokens the workload asks for with one of its prompts.
func (w *Workload) TokensFor(prompt int) int {
	if prompt >= 0 && prompt < len(w.Prompts) && w.Prompts[prompt].MaxTokens > 0 {
		return w.Prompts[prompt].MaxTokens
	}
	return w.MaxTokens
}

// Size returns the prompt's length in tokens, or where only the engine can know that, in words. A request's is a guess.
func (p Prompt) Size() int {
	const bytesAToken = 4
	return cmp.Or(max(len(p.IDs), len(strings.Fields(p.Text)), p.Length), len(p.Request)/bytesAToken)
}

// A Wave is a run of a workload's prompts, before and after which nothing is in flight.
type Wave struct {
	From, To int // indices of prompts; To is one past its last
	InFlight int // the most that can be at once
}

// Waves cuts a repeat at each prompt that waits. Without concurrency, each prompt is a wave.
func (w *Workload) Waves() (waves []Wave) {
	for i, prompt := range w.Prompts {
		if i == 0 || prompt.Wait || w.Concurrency <= 1 {
			waves = append(waves, Wave{From: i})
		}
		last := &waves[len(waves)-1]
		last.To, last.InFlight = i+1, min(last.InFlight+1, max(w.Concurrency, 1))
	}
	return waves
}

// UnderLoad reports whether the workload's requests share batches or a prefix cache.
func (w *Workload) UnderLoad() bool {
	return w.Concurrency > 1 || slices.ContainsFunc(w.Prompts, func(p Prompt) bool { return p.Cache })
}

// A Message is one turn of a chat.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// A PromptSource is the file that a campaign's prompts were read from.
type PromptSource struct {
	File   string `json:"file"`
	Digest string `json:"sha256"`
	Total  int    `json:"total"` // prompts in the file
	Taken  int    `json:"taken"`
	// Seed picked them, if they are only a sample.
	Seed *int64 `json:"seed,omitempty"`
}
