package protocol

import (
	"slices"
	"testing"
)

func TestAKeyIsHonouredOnlyIfItIsEchoed(t *testing.T) {
	request := Request{MaxTokens: 8, Concurrency: 4, Prompts: []Prompt{{}, {MaxTokens: 3, Temperature: 0.7, Seed: 5, Model: "adapter"}}}
	results := []Result{{Prompt: 0}, {Prompt: 1}}
	if got, want := request.Ignored(results), []string{"concurrency", "max_tokens", "temperature", "seed", "model"}; !slices.Equal(got, want) {
		t.Errorf("a released engine ignores %v, want %v", got, want)
	}
	for i := range results {
		request.Echo(&results[i])
	}
	results[1].Temperature = float64(float32(0.7))
	if got := request.Ignored(results); got != nil {
		t.Errorf("after the echo, %v are ignored", got)
	}
	plain := Request{MaxTokens: 8, Concurrency: 1, Prompts: []Prompt{{MaxTokens: 8, Seed: 5}}}
	if got := plain.Ignored([]Result{{}}); got != nil {
		t.Errorf("%v make no difference, and need no echo", got)
	}
}
