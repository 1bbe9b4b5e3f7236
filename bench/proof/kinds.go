package proof

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// TopForDrift is how many of each step's best tokens are asked for where logits are compared. OpenAI's API gives no more.
const TopForDrift = 5

// addCacheHits asks for prompts that the engine has seen: whole, in part, with more after them, and with another end.
func (b *Battery) addCacheHits() {
	w := records.Workload{Name: "cache", Purpose: "prompts that hit the prefix cache", MaxTokens: shapeDecode}
	for _, length := range []int{20, 64, 127, 256, 511} {
		if !b.hasRoom(length) {
			break
		}
		whole := b.prompt(length)
		w.Prompts = append(w.Prompts, whole) // without the cache, to set the hits against
		related := []records.Prompt{whole, whole, b.resized(whole, length+1), b.resized(whole, length+21), b.resized(whole, length*3/4), b.forked(whole), whole}
		for _, prompt := range related {
			prompt.Cache = true
			w.Prompts = append(w.Prompts, prompt)
		}
	}
	if w.Prompts != nil {
		b.add(w)
	}
}

// addCachedBatches has requests in one batch share a prefix, which an engine may then attend to once for them all.
func (b *Battery) addCachedBatches() {
	t := b.newTraffic()
	for _, length := range []int{200, 600, 4200} {
		if !b.hasRoom(length) {
			break
		}
		whole := b.prompt(length)
		whole.Cache = true
		fork := b.forked(whole)
		fork.Cache = true
		t.waveOf(whole)
		t.waveOf(whole, fork, t.questions[0])
		if length < 1000 {
			t.waveOf(slices.Repeat([]records.Prompt{fork, whole}, slots/2)...)
		}
	}
	if t.requests != nil {
		b.add(t.workload("cached-batches", "requests in one batch that share a prefix", slots))
	}
}

// addSampledBatches gives the rows of a batch different seeds and temperatures, and greedy neighbours.
func (b *Battery) addSampledBatches() {
	t := b.newTraffic()
	greedy := t.questions
	mild, hot := b.sampled(greedy[0], 0.7), b.sampled(greedy[1], 1.5)
	t.waveOf(mild)
	t.waveOf(hot)
	t.waveInOrder(mild, hot, greedy[0])
	t.waveInOrder(greedy[0], greedy[1], hot, greedy[2], mild)
	w := t.workload("sampled-batches", "seeded and greedy requests in one batch", slots)
	w.Repeat, w.Top = 2, TopForDrift
	b.add(w)
}

func (b *Battery) sampled(prompt records.Prompt, temperature float64) records.Prompt {
	if temperature > 0 {
		prompt.Temperature, prompt.Seed = temperature, 1+b.random.Int64N(9999)
	}
	return prompt
}

// forked returns a prompt with the first half of another, and then a few tokens of its own.
func (b *Battery) forked(prompt records.Prompt) records.Prompt {
	start, end := b.resized(prompt, prompt.Length/2), b.prompt(9)
	fork := records.Prompt{IDs: slices.Concat(start.IDs, end.IDs)}
	if b.Model == nil {
		fork.Text = start.Text + " " + end.Text
	} else if b.Model.HasTokenizer() {
		fork.Text, _ = b.Model.Decode(fork.IDs) // ids alone will do
	}
	return fork
}

// addSampling changes the seed and the temperature from one request to the next, since a graph may keep either. It
// runs twice, to see whether each arm repeats itself.
func (b *Battery) addSampling() {
	w := records.Workload{Name: "sampling", Purpose: "sampling with a seed", MaxTokens: 140, Repeat: 2, Top: TopForDrift}
	if b.Apart { // all its answers are then as long as the last
		w.MaxTokens = 40
	}
	question := b.prompt(12)
	for _, temperature := range []float64{0.7, 0.7, 0, 1.5} {
		w.Prompts = append(w.Prompts, b.shortened(b.sampled(question, temperature), shortDecode))
	}
	w.Prompts = append(w.Prompts, b.sampled(question, 1))
	b.add(w)
}

// Models returns the workloads for a server's further models or adapters, which are known only once it is up. Each
// takes turns with the campaign's own, and then they all share batches.
func (b Battery) Models(names []string) ([]records.Workload, []records.Skip) {
	b.start()
	ask := func(model string, length, tokens int) records.Prompt {
		prompt := b.prompt(length)
		prompt.Model, prompt.MaxTokens = model, tokens
		return prompt
	}
	for i, name := range names {
		w := records.Workload{Name: fmt.Sprint("model-", i+1), Purpose: fmt.Sprintf("model %q, at length", name), MaxTokens: shortDecode}
		for _, length := range []int{shortPrompt, 1, 30, 130} {
			w.Prompts = append(w.Prompts, ask(name, length, 0), ask("", length, 0))
		}
		w.Prompts = append(w.Prompts, ask(name, shortPrompt, 600))
		for _, length := range []int{510, 1020, 2050, 4100, 8200} {
			if length <= b.LongestPrompt {
				w.Prompts = append(w.Prompts, ask(name, length, 0))
			}
		}
		b.add(w)
	}
	if len(names) > 0 {
		t, all := b.newTraffic(), append([]string{""}, names...)
		for i := range t.questions {
			t.questions[i].Model = all[i%len(all)]
		}
		for size := 2; size <= slots; size++ {
			t.wave(t.staircase(size-1, b.steady(), 2)...)
			t.join(2, b.steady())
		}
		shared := b.prompt(min(70, b.LongestPrompt))
		shared.Wait = true
		for _, name := range all { // no model may find another's prefix in the cache
			for _, cache := range []bool{false, true, true} {
				shared.Model, shared.Cache = name, cache
				t.joinWith(shared, 0, shapeDecode)
			}
		}
		b.add(t.workload("models", "several models in one batch, and in one prefix cache", slots))
	}
	return b.workloads, b.skipped
}
