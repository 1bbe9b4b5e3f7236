package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// provesLittle reports whether two engines could give this output with nothing right in either. Logits that are not
// numbers pick one token for ever, most often id 0 or "!", and a first token that ends the text was never decoded.
// An engine that prints its prompt has said nothing by that.
func provesLittle(g sample) bool {
	switch {
	case len(g.Tokens) > 0:
		return len(g.Tokens) == 1 || isMonotonous(g.Tokens, 3)
	case g.Text == nil:
		return false
	}
	words := strings.Fields(ownText(g.Generation, g.workload))
	letters := []rune(strings.Join(words, ""))
	return g.TokenCount == 1 || len(letters) == 0 || isMonotonous(letters, 4) || isMonotonous(words, 4)
}

// ownText returns a generation's text without the prompt, which some engines print before it.
func ownText(g *records.Generation, workload *records.Workload) string {
	if g.Prompt < 0 || g.Prompt >= len(workload.Prompts) {
		return *g.Text
	}
	return strings.TrimPrefix(*g.Text, workload.Prompts[g.Prompt].Text)
}

// isMonotonous reports whether three quarters of at least so many items are one item, or many are only two.
func isMonotonous[T comparable](items []T, atLeast int) bool {
	if len(items) < atLeast {
		return false
	}
	counts := map[T]int{}
	for _, item := range items {
		counts[item]++
	}
	const many = 16
	return 4*slices.Max(slices.Collect(maps.Values(counts))) >= 3*len(items) || len(counts) <= 2 && len(items) >= many
}

// warnOfWeakOutput is about the campaign's own prompts, which the user can change.
func (j *judge) warnOfWeakOutput(arm records.Arm) {
	if len(j.campaign.Workloads) == 0 {
		return
	}
	weak, first := 0, firstAsked(&j.campaign.Workloads[0])
	for prompt, samples := range j.samples(arm.Name, &j.campaign.Workloads[0]) {
		if first[prompt] == prompt && len(samples) > 0 && provesLittle(samples[0]) {
			weak++
		}
	}
	if weak > 0 {
		j.warn("%s repeats one token throughout, or says next to nothing, on %s, so equal tokens prove little there: try another prompt", arm.Name, plural(weak, "prompt"))
	}
}

// spellsOtherwise reports whether two outside engines of one kind gave the same ids with different text. One of the
// two is then not what was generated.
func (j *judge) spellsOtherwise(a, b sample) bool {
	if !hasIDs(a, b) || a.Text == nil || b.Text == nil || (a.Stream == nil) != (b.Stream == nil) || !slices.Equal(a.Tokens, b.Tokens) {
		return false
	}
	isBuiltIn := func(arm records.Arm) bool { return arm.Loop != "" && (arm.Name == a.leg.Arm || arm.Name == b.leg.Arm) }
	textA, textB := strings.TrimSpace(*a.Text), strings.TrimSpace(*b.Text)
	// One may echo the prompt, or hold back half a character.
	return !slices.ContainsFunc(j.campaign.Arms, isBuiltIn) && !strings.Contains(textA, textB) && !strings.Contains(textB, textA)
}

// wasRefused reports whether a request had no room in the context at all.
func wasRefused(g *records.Generation) bool {
	return g.FinishReason == records.FullContext && len(g.Tokens) == 0 && g.TokenCount == 0 && (g.Text == nil || *g.Text == "")
}

// smallestContext is less than any real model's. An arm that alone runs out before it has only stopped short.
const smallestContext = 256

// cutByContext reports whether a full context accounts for two generations being of different lengths.
func cutByContext(a, b sample) bool {
	full := func(s sample) bool { return s.FinishReason == records.FullContext }
	length := a.workload.Prompts[a.Prompt].Size() + max(steps(a.Generation, a.workload), steps(b.Generation, b.workload))
	return full(a) && full(b) || (full(a) || full(b)) && length >= smallestContext
}

// checkContext leaves unchecked each workload in which an arm ran out of context.
func (j *judge) checkContext() {
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		var full []sample
		for _, arm := range j.campaign.Arms {
			for _, s := range slices.Concat(j.allSamples(arm.Name, workload)...) {
				if s.FinishReason == records.FullContext {
					full = append(full, s)
				}
			}
		}
		if full == nil || j.firstRules() {
			continue
		}
		check, s := records.Check{Gate: records.GateBattery}, full[0]
		if i == 0 {
			check.Gate = records.GateTokens
		}
		what := fmt.Sprintf("stopped at %d of %d tokens", steps(s.Generation, workload)+1, workload.TokensFor(s.Prompt))
		if wasRefused(s.Generation) {
			what = "refused the request"
		}
		j.add(check, records.Unchecked, "the context was full in %s of workload %s: %s %s in %s. Give the engine a longer context, or ask for less",
			plural(len(full), "generation"), workload.Name, s.leg.Arm, what, s.place())
	}
}
