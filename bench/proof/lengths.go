package proof

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

const (
	// smallContext is what any engine can be expected to hold, even one that shares its context among many slots.
	smallContext = 256
	// shapeDecode is enough steps to show a fault that depends on the prompt's length.
	shapeDecode = 8
	// longestShort leaves room in smallContext for a beginning-of-text token and the answer.
	longestShort = 240
	// middling is the longest prompt that is cheap enough to try with all its neighbours.
	middling = 1025
)

// addLengths tries every short length once. Those at which an engine may soundly capture or allocate come early, so
// that memory which still grows at the end grows with each new shape.
func (b *Battery) addLengths() {
	var lengths, edges, rest []int
	for length := 1; length <= min(longestShort, b.LongestPrompt); length++ {
		switch {
		case length <= 16:
			lengths = append(lengths, length)
		case length%8 == 0 && !b.Light, isNearPowerOfTwo(length):
			edges = append(edges, length)
		case !b.Light || length <= 48:
			rest = append(rest, length)
		}
	}
	slices.Reverse(edges)
	b.random.Shuffle(len(rest), func(i, k int) { rest[i], rest[k] = rest[k], rest[i] })
	lengths = slices.Concat(lengths, edges, rest)
	w := records.Workload{
		Name: "lengths", Purpose: fmt.Sprintf("%d short prompts, each of a new length", len(lengths)),
		Prompts: b.prompts(lengths...), MaxTokens: shapeDecode,
	}
	for i := len(lengths) - len(rest); i < len(lengths); i++ {
		w.Prompts[i] = b.shortened(w.Prompts[i], shapeDecode/2)
	}
	b.add(w)
}

// shortened gives a prompt a shorter answer than its workload's, unless the engine may be one that ignores that.
func (b *Battery) shortened(prompt records.Prompt, tokens int) records.Prompt {
	if !b.Apart {
		prompt.MaxTokens = tokens
	}
	return prompt
}

func isNearPowerOfTwo(n int) bool {
	return slices.ContainsFunc([]int{n - 1, n, n + 1}, isPowerOfTwo)
}

func isPowerOfTwo(n int) bool { return n&(n-1) == 0 }

// addLong goes upwards, so that an engine whose context ends on the way has done all that it can.
func (b *Battery) addLong() {
	longest := b.LongestPrompt
	if b.Model != nil {
		longest = min(longest, b.Model.Config.Context-shapeDecode)
	}
	lengths := []int{longest}
	if longest <= middling {
		lengths = append(lengths, longest-1)
	}
	for power := smallContext; power < longest; power *= 2 {
		lengths = append(lengths, power-1, power+1)
		if !b.Light {
			lengths = append(lengths, power)
		}
		if power > 2*middling {
			continue
		}
		if !b.Light {
			lengths = append(lengths, power+1+b.random.IntN(power), power*3/2)
		}
		if b.Model == nil { // the engine may put a beginning-of-text token before the words
			lengths = append(lengths, power-2)
		}
	}
	for length := smallContext; length < 2*smallContext && !b.Light; length += 16 { // a prefill may have a graph for each
		lengths = append(lengths, length)
	}
	lengths = slices.DeleteFunc(lengths, func(length int) bool { return length > longest || length <= longestShort })
	slices.Sort(lengths)
	lengths = slices.Compact(lengths)
	if at, found := slices.BinarySearch(lengths, 2*smallContext); found && !b.Light {
		lengths = slices.Insert(lengths, at+1, b.newLengthsUnder(2*smallContext)...)
	}
	if len(lengths) > 0 {
		b.add(records.Workload{
			Name: "long", Purpose: fmt.Sprintf("prompts on both sides of each power of two, up to %d tokens", longest),
			Prompts: b.prompts(lengths...), MaxTokens: shapeDecode,
		})
	}
}

// newLengthsUnder returns enough new lengths to show memory that grows with each, in an engine that has been given a
// longer one. They lie close together, with the multiples of 8 first, so that one which pads them soon stops growing.
func (b *Battery) newLengthsUnder(limit int) (lengths []int) {
	var rest []int
	for length := limit - 24; length < limit-2; length++ {
		if length%8 == 0 {
			lengths = append(lengths, length)
		} else {
			rest = append(rest, length)
		}
	}
	b.random.Shuffle(len(rest), func(i, k int) { rest[i], rest[k] = rest[k], rest[i] })
	return append(lengths, rest...)
}
