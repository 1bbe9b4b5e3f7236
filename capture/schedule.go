package capture

import (
	"slices"

	"github.com/capbench/capbench/arms/protocol"
)

// A seat is a prompt in the slot that it was given.
type seat struct{ prompt, slot int }

// A turn is a stretch of a batch in which nobody comes or goes: some join, all take some steps, and some leave.
type turn struct {
	joins  []seat
	seated []seat // in the order of their rows
	steps  int
	leaves []seat
}

// slotsFor returns the most requests that can be in flight.
func slotsFor(request protocol.Request) int { return min(request.Concurrency, len(request.Prompts)) }

// schedule plans one repeat. It counts tokens and never reads a clock, so every arm gives a request the same buckets.
func schedule(request protocol.Request) (turns []turn) {
	made := make([]int, len(request.Prompts))
	taken := make([]bool, slotsFor(request))
	left := func(prompt int) int { return request.TokensFor(prompt) - made[prompt] }
	// heldFor returns how many more tokens the prompt before this one must make.
	heldFor := func(prompt int) int {
		if prompt == 0 || prompt == len(made) {
			return 0
		}
		return min(request.Prompts[prompt].After-made[prompt-1], left(prompt-1))
	}

	var seated []seat
	for next := 0; next < len(made) || len(seated) > 0; {
		var t turn
		for ; next < len(made) && len(seated) < len(taken); next++ {
			if heldFor(next) > 0 || request.Prompts[next].Wait && len(seated) > 0 {
				break
			}
			joined := seat{next, slices.Index(taken, false)}
			made[next], taken[joined.slot] = 1, true
			t.joins, seated = append(t.joins, joined), append(seated, joined)
		}
		t.seated, t.steps = slices.Clone(seated), left(seated[0].prompt)
		for _, s := range seated {
			t.steps = min(t.steps, left(s.prompt))
		}
		if held := heldFor(next); held > 0 {
			t.steps = min(t.steps, held)
		}
		seated = seated[:0]
		for _, s := range t.seated {
			made[s.prompt] += t.steps
			if left(s.prompt) > 0 {
				seated = append(seated, s)
			} else {
				t.leaves, taken[s.slot] = append(t.leaves, s), false
			}
		}
		turns = append(turns, t)
	}
	return turns
}
