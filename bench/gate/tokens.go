package gate

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// An output is what one generation said.
type output struct {
	tokens []int32
	text   *string
}

// outputs returns all that an arm said to each greedy prompt of the timed workload. Without its legs, a campaign has
// only the text for the first.
func outputs(e *records.Entry, arm string) map[int][]output {
	said, workload := map[int][]output{}, e.Campaign.TimedWorkload()
	for _, leg := range e.Legs {
		if leg.Arm != arm || workload == nil || leg.Workload != workload.Name || !leg.Ordinary() {
			continue
		}
		for _, g := range leg.Generations {
			if g.OutputOmitted || g.Prompt < 0 || g.Prompt >= len(workload.Prompts) || workload.Prompts[g.Prompt].Temperature > 0 {
				continue
			}
			o := output{g.Tokens, g.Text}
			if !slices.ContainsFunc(said[g.Prompt], o.equals) {
				said[g.Prompt] = append(said[g.Prompt], o)
			}
		}
	}
	if text := resultOf(e, arm).Text; e.Legs == nil && text != "" {
		said[0] = []output{{text: &text}}
	}
	return said
}

func (o output) comparable(other output) bool {
	return len(o.tokens) > 0 && len(other.tokens) > 0 || o.text != nil && other.text != nil && *o.text+*other.text != ""
}

// equals goes by ids where both have them, and else by text.
func (o output) equals(other output) bool {
	if len(o.tokens) > 0 && len(other.tokens) > 0 {
		return slices.Equal(o.tokens, other.tokens)
	}
	return o.comparable(other) && *o.text == *other.text
}

// parting says where an output leaves an earlier one.
func (o output) parting(earlier output) string {
	if len(o.tokens) > 0 && len(earlier.tokens) > 0 {
		at := sharedLength(o.tokens, earlier.tokens)
		return fmt.Sprintf("from step %d: %v, where it was %v", at, following(o.tokens, at, 4), following(earlier.tokens, at, 4))
	}
	now, then := []rune(*o.text), []rune(*earlier.text)
	at := sharedLength(now, then)
	return fmt.Sprintf("from character %d: %q, where it was %q", at, string(following(now, at, 30)), string(following(then, at, 30)))
}

func sharedLength[T comparable](a, b []T) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

func following[T any](all []T, from, most int) []T { return all[from:min(from+most, len(all))] }

// sameTokens holds what an arm said to what its namesake said in an earlier campaign. The earlier build cannot be fed
// tokens, so a difference is never shown to be a tie.
func sameTokens(e, earlier *records.Entry, arm records.Arm) records.Check {
	now, then := outputs(e, arm.Name), outputs(earlier, arm.Name)
	compared, changed, first := 0, 0, ""
	workload := e.Campaign.TimedWorkload()
	for prompt := 0; workload != nil && prompt < len(workload.Prompts); prompt++ {
		if len(now[prompt]) == 0 || len(then[prompt]) == 0 || !now[prompt][0].comparable(then[prompt][0]) {
			continue
		}
		compared++
		// Under load an arm may have several answers. One that both campaigns have is enough.
		if slices.ContainsFunc(now[prompt], func(o output) bool { return slices.ContainsFunc(then[prompt], o.equals) }) {
			continue
		}
		changed++
		if first == "" {
			first = fmt.Sprintf("prompt %d differs %s", prompt, now[prompt][0].parting(then[prompt][0]))
		}
	}

	check := records.Check{Gate: records.GateTokens, Arm: arm.Name, Baseline: earlier.ID, Outcome: records.Unchecked}
	check.Detail = fmt.Sprintf("the output changed on %d of %d prompts: %s", changed, compared, first)
	switch {
	case compared == 0:
		check.Detail = "the two campaigns have no ids or text that can be compared"
	case changed == 0 && compared < len(now):
		check.Detail = fmt.Sprintf("the output is the same on %d prompts, but the other %d cannot be compared", compared, len(now)-compared)
	case changed == 0:
		check.Outcome, check.Detail = records.Pass, fmt.Sprintf("%s said the same as in campaign %s, on %d of %[3]d prompts", arm.Name, earlier.ID, compared)
	case arm.Match == records.MatchAny:
		check.Detail += " (allowed by match: any)"
	case workload.Concurrency > 1 && changed < compared:
		check.Detail += " (under load, which may move a near-tie)"
	case slices.ContainsFunc(e.Campaign.Waivers, func(w records.Waiver) bool { return w.Arm == arm.Name && w.Gate == records.GateTokens }):
		check.Outcome = records.Waived
	default:
		check.Outcome = records.Fail
		check.Detail += ". If that is meant, run once without --against"
	}
	return check
}
