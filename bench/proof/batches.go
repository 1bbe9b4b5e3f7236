package proof

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// slots is the concurrency of most workloads with small batches, so that a server which is told it need not start again.
const slots = 8

// crowd is past the largest batch for which most engines capture a graph.
const crowd = 129

// A traffic is the requests of a concurrent workload, in waves. Nothing is in flight between two waves.
type traffic struct {
	*Battery
	// questions are asked again and again, so that each answer can be set against those from other batches.
	questions []records.Prompt
	requests  []records.Prompt
}

func (b *Battery) newTraffic() *traffic {
	const questions = 23
	t := &traffic{Battery: b}
	for i := range questions {
		longest := 8
		if !b.Light {
			longest = []int{16, 48, 16, 128}[i%4] // a batch has long ones, but their prefill is not most of its time
		}
		t.questions = append(t.questions, b.prompt(2+b.random.IntN(longest)))
	}
	return t
}

// wave starts requests together, one for each length of answer.
func (t *traffic) wave(answers ...int) {
	first := len(t.requests)
	for _, tokens := range answers {
		t.join(0, tokens)
	}
	t.requests[first].Wait = first > 0
}

// waveOf starts requests together, and keeps the batch steady.
func (t *traffic) waveOf(requests ...records.Prompt) {
	for i, request := range requests {
		request.Wait = i == 0 && len(t.requests) > 0
		t.joinWith(request, 0, t.steadyAt(len(requests)))
	}
}

// waveInOrder gives each request the same row every time, so that a fault which depends on the row repeats itself.
func (t *traffic) waveInOrder(requests ...records.Prompt) {
	t.waveOf(requests...)
	for i := len(t.requests) - len(requests) + 1; i < len(t.requests); i++ {
		t.requests[i].After = 1
	}
}

// join adds a request that starts once the one before it has made so many tokens.
func (t *traffic) join(after, tokens int) {
	t.joinWith(t.questions[len(t.requests)%len(t.questions)], after, tokens)
}

func (t *traffic) joinWith(request records.Prompt, after, tokens int) {
	request.After, request.MaxTokens = after, tokens
	t.requests = append(t.requests, request)
}

// staircase returns lengths of answers in no order, such that a batch of them shrinks by one every step steps.
func (t *traffic) staircase(count, shortest, step int) []int {
	answers := t.random.Perm(count)
	for i := range answers {
		answers[i] = shortest + answers[i]*step
	}
	return answers
}

func (t *traffic) workload(name, purpose string, concurrency int) records.Workload {
	w := records.Workload{Name: name, Purpose: purpose, Prompts: t.requests, Concurrency: concurrency}
	for _, request := range t.requests {
		w.MaxTokens = max(w.MaxTokens, request.MaxTokens)
	}
	return w
}

func times(count, tokens int) []int { return slices.Repeat([]int{tokens}, count) }

// steady is how long a batch keeps its size. Over HTTP a request arrives some steps late, which must not be most of it.
func (b *Battery) steady() int {
	if b.Light {
		return 8
	}
	return 24
}

// steadyAt is shorter for a large batch, whose steps take longer. But just past a power of two is where replay may stop,
// and only a batch that is full for most of its steps shows that.
func (b *Battery) steadyAt(size int) int {
	switch {
	case b.Light || size <= 2*slots:
		return b.steady()
	case isPowerOfTwo(size-1) && size < crowd:
		return 32
	}
	return 16
}

// addJoins has few slots, so that they are all taken while other requests wait.
func (b *Battery) addJoins() {
	const rounds = 20
	t := b.newTraffic()
	t.wave(b.steady() + 2*slots)
	for i := 1; i < slots; i++ {
		t.join(2, b.steady()+2*slots-i)
	}
	t.wave(t.staircase(slots, 6, 3)...)
	for i := range 2 * slots {
		switch {
		case i%4 == 0:
			t.joinWith(b.prompt(100+b.random.IntN(100)), 0, 6)
		case i == slots-1: // it ends with its prefill, and so leaves a slot that never decoded
			t.join(0, 1)
		default:
			t.join(0, 2+b.random.IntN(20))
		}
	}
	for round := range rounds { // the same few shapes again and again, after which memory must stand still
		t.wave(t.staircase(2+round%3, 3, 1)...)
	}
	b.add(t.workload("joins", "requests that join late, wait for a slot and take one over", slots))
}

// addBatches fills batches on and around each usual bucket, each time with one request that comes late.
func (b *Battery) addBatches() {
	sizes := []int{2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 24, 25, 32, 33, 48, 64, 65}
	if b.Light {
		sizes = []int{2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 65}
	}
	t, most := b.newTraffic(), 72
	if b.Light {
		most = slices.Max(sizes)
	}
	for _, size := range sizes {
		t.wave(times(size-1, b.steadyAt(size))...)
		t.join(1, b.steadyAt(size))
	}
	if b.Light { // its schedule is exact, so a few steps of each size will do
		answers := t.staircase(most, 0, 1)
		for i := range answers {
			answers[i] = 2 + answers[i]/3
		}
		t.wave(answers...)
	} else {
		// Those that come first stay longest, so that the batch fills even in an engine that takes them in one by one.
		answers := t.staircase(most, 8, 1)
		slices.SortFunc(answers, func(a, b int) int { return b - a })
		t.wave(answers...)
		t.addRefills()
	}
	if b.sharesServers() && !b.Light {
		t.addNewShapes()
	}
	b.add(t.workload("batches", fmt.Sprintf("batches of 2 to %d that fill, drain and fill again", most), most))
}

// addRefills empties most of a batch at once and fills it again, with shapes that are new to a fresh process.
func (t *traffic) addRefills() {
	for _, size := range []int{8, 32, 64} {
		stay := size * 3 / 8
		t.wave(slices.Concat(times(size-stay, 12), times(stay, 32))...)
		t.join(16, 8)
		for range size - stay - 1 {
			t.join(0, 8)
		}
		t.joinWith(t.prompt(120+t.random.IntN(100)), 3, 8)
	}
	t.wave(32)
	for range 24 { // a stream of arrivals, as a server in use has
		t.join(1, 12+t.random.IntN(32))
	}
}

// addNewShapes is for a server that has already seen every short length. Longer prompts join a full batch, and decode
// across an edge there. They come last in their workload, since a small context ends it.
func (t *traffic) addNewShapes() {
	const answer = 12
	for i, c := range []struct {
		size  int
		edges []int
	}{{slots, []int{256, 512}}, {64, []int{256, 2048}}} {
		t.wave(times(c.size-len(c.edges), t.steady())...)
		for _, edge := range c.edges {
			if length := edge - answer/2 - 1 - i; t.hasRoom(length) {
				t.joinWith(t.prompt(length), 2, answer)
			}
		}
	}
}

// addCrowd fills the largest batch, and then drains it through every usual bucket.
func (b *Battery) addCrowd() {
	t := b.newTraffic()
	t.wave(times(crowd-2, b.steadyAt(crowd))...)
	t.join(1, b.steadyAt(crowd))
	t.join(1, b.steadyAt(crowd))
	answers := t.staircase(crowd-1, 0, 1)
	for i := range answers { // down to the sizes that other workloads have, and then all at once
		answers[i] = 4 + min(answers[i], crowd-1-72)/4
	}
	t.wave(answers...)
	const long, many = 1000, 18 // together they hold more positions than the longest prompt
	if b.hasRoom(long) {
		t.waveOf(slices.Repeat(b.prompts(long), many)...)
	}
	b.add(t.workload("crowd", fmt.Sprintf("batches of up to %d", crowd), crowd))
}

// addLongInBatches mixes long requests with short ones, which a graph must pad far apart.
func (b *Battery) addLongInBatches() {
	t := b.newTraffic()
	t.wave(270, 140)
	t.join(130, 32)
	for _, length := range []int{600, 2100, 8300} {
		if b.hasRoom(length) {
			t.wave(b.steady(), b.steady())
			t.joinWith(b.prompt(length), 2, b.steady())
			t.join(2, b.steady())
		}
	}
	b.add(t.workload("long-batches", "long prompts and answers in a batch with short ones", 4))
}
