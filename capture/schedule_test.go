package capture

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/capbench/capbench/arms/protocol"
)

func TestTheScheduleFillsSlotsAsTheyComeFree(t *testing.T) {
	request := protocol.Request{MaxTokens: 6, Concurrency: 2, Prompts: []protocol.Prompt{{}, {After: 2, MaxTokens: 3}, {MaxTokens: 1}, {Wait: true, MaxTokens: 2}}}
	want := []string{ // joins, seats, steps and leaves; a seat is a prompt and a slot
		"{[{0 0}] [{0 0}] 1 []}",
		"{[{1 1}] [{0 0} {1 1}] 2 [{1 1}]}",
		"{[{2 1}] [{0 0} {2 1}] 0 [{2 1}]}",
		"{[] [{0 0}] 2 [{0 0}]}",
		"{[{3 0}] [{3 0}] 1 [{3 0}]}",
	}
	var got []string
	for _, turn := range schedule(request) {
		got = append(got, fmt.Sprint(turn))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryScheduleGivesEachPromptItsTokensAndItsOwnSlot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request := protocol.Request{MaxTokens: 9, Concurrency: rapid.IntRange(2, 6).Draw(t, "concurrency")}
		request.Prompts = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) protocol.Prompt {
			return protocol.Prompt{MaxTokens: rapid.IntRange(0, 9).Draw(t, "tokens"), After: rapid.IntRange(-1, 12).Draw(t, "after"), Wait: rapid.Bool().Draw(t, "wait")}
		}), 1, 20).Draw(t, "prompts")
		made, holder := make([]int, len(request.Prompts)), map[int]int{}
		for _, turn := range schedule(request) {
			for _, s := range turn.joins {
				_, taken := holder[s.slot]
				prompt := request.Prompts[s.prompt]
				early := s.prompt > 0 && made[s.prompt-1] < min(max(prompt.After, 1), request.TokensFor(s.prompt-1))
				if taken || early || s.slot >= request.Concurrency || prompt.Wait && len(holder) > 0 {
					t.Fatalf("%v joins while the slots hold %v, after %v tokens", s, holder, made)
				}
				holder[s.slot], made[s.prompt] = s.prompt, 1
			}
			for _, s := range turn.seated {
				made[holder[s.slot]] += turn.steps
			}
			for _, s := range turn.leaves {
				delete(holder, s.slot)
			}
		}
		for i, tokens := range made {
			if tokens != request.TokensFor(i) || len(holder) > 0 {
				t.Fatalf("prompt %d made %d of %d tokens, and %v never left", i, tokens, request.TokensFor(i), holder)
			}
		}
	})
}
