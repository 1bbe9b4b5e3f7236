package verdict

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/capbench/capbench/records"
)

// A holding is one arm being held to the campaign's reference. Arms that agree with each other may all be wrong, and
// this is the only check that shows it.
type holding struct {
	*judge
	arm     records.Arm
	foreign bool

	worst    finding
	unjudged string // the first reason why some steps could not be judged
	parted   int    // generations
	all      int
	tokens   int       // that were judged, in the reference's own workload
	kl       []float64 // for each of those with logits on both sides
}

func (j *judge) checkReference(arm records.Arm) {
	saved := j.campaign.Reference
	at := slices.IndexFunc(j.campaign.Workloads, func(w records.Workload) bool { return w.Name == records.ReferenceWorkload })
	if saved == nil || at < 0 {
		return
	}
	h := &holding{judge: j, arm: arm, foreign: slices.Contains(saved.Foreign, arm.Name), worst: finding{verdict: records.Identical}}
	asked, own := &j.campaign.Workloads[at], &j.campaign.Workloads[0]
	samples, ownSamples := j.samples(arm.Name, asked), j.samples(arm.Name, own)
	for prompt, saying := range saved.Sayings[:min(len(saved.Sayings), len(samples))] {
		if len(samples[prompt]) == 0 {
			h.leaveUnjudged("prompt %d went unanswered", prompt)
			continue
		}
		h.holdThroughout(saying, samples[prompt][0])
		for i, same := range own.Prompts { // the timed answers too, which may take another path through the engine
			if same.Temperature == 0 && same.SameQuestion(asked.Prompts[prompt]) {
				for _, s := range ownSamples[i] {
					h.hold(saying, s)
				}
			}
		}
	}
	h.reportTokens()
	h.reportDrift()
	h.warnOfOtherPrompts(asked, samples)
}

// warnOfOtherPrompts names the first prompt that the arm's own tokenizer or chat template has made into another.
func (h *holding) warnOfOtherPrompts(asked *records.Workload, samples [][]sample) {
	for _, s := range slices.Concat(samples...) {
		saved := len(asked.Prompts[s.Prompt].IDs)
		if counted := s.PromptTokens; saved > 0 && counted != nil && *counted != saved && s.FinishReason != records.FullContext {
			h.warn("%s counts %d tokens in prompt %d of the reference, which has %d, so it is not asked the same: see whether its chat template or its special tokens differ",
				h.arm.Name, *counted, s.Prompt, saved)
			return
		}
	}
}

func (h *holding) leaveUnjudged(format string, args ...any) {
	if h.unjudged == "" {
		h.unjudged = fmt.Sprintf(format, args...)
	}
}

// hold judges a generation up to where it parts from the saying, and returns that step, or else how many both have.
func (h *holding) hold(saying records.Saying, s sample) (agreed int, parted bool) {
	h.all++
	var found finding
	switch {
	case s.NonFinite:
		return 0, false // the arm's own check has failed
	case len(saying.Tokens) > 0 && len(s.Tokens) > 0:
		agreed = commonPrefix(saying.Tokens, s.Tokens)
		parted = agreed < min(len(saying.Tokens), len(s.Tokens))
		if parted {
			found = h.weighStep(saying, s, agreed)
		}
	case saying.Text != "" && s.Text != nil:
		agreed, found = h.weighText(saying, s)
		parted = found.verdict != ""
	default:
		h.worst = worse(h.worst, finding{verdict: records.Unproven, detail: "one of the two has only ids and the other only text, or nothing"})
		return 0, false
	}
	if !parted {
		found = h.weighLengths(saying, s)
	}
	if found.verdict != "" {
		h.parted++
		h.worst = worse(h.worst, found)
	}
	return agreed, parted
}

// holdThroughout goes on past a tie, from the leg in which the arm was fed the reference's tokens.
func (h *holding) holdThroughout(saying records.Saying, s sample) {
	steps, parted := h.hold(saying, s)
	if parted {
		steps++
		if fed := h.fedReference(saying, s); fed.Forced && len(fed.Tokens) >= len(saying.Tokens) {
			s, steps = fed, len(saying.Tokens)
		} else if steps < saying.Count {
			h.leaveUnjudged("the engine cannot be fed tokens, so the steps after a tie went unjudged")
		}
	}
	h.tokens += steps
	for step := range min(steps, len(saying.Tokens), len(s.Tokens)) {
		if s.Forced && s.Tokens[step] != saying.Tokens[step] {
			h.worst = worse(h.worst, h.weighStep(saying, s, step))
		}
		if kl := topKL(stepOf(saying.Top, step), stepOf(s.Top, step)); !math.IsNaN(kl) {
			h.kl = append(h.kl, kl)
		}
	}
}

// fedReference returns the generation in which own's arm was fed the saying's tokens. Without one it returns own.
func (h *holding) fedReference(saying records.Saying, own sample) sample {
	for i := range h.legs {
		leg := &h.legs[i]
		fed := leg.Arm == own.leg.Arm && leg.Workload == own.workload.Name && leg.Error == "" && leg.Audits == nil &&
			own.Prompt < min(len(leg.Forced), len(leg.Generations)) && slices.Equal(leg.Forced[own.Prompt], saying.Tokens)
		if fed {
			return sample{&leg.Generations[own.Prompt], leg, own.workload}
		}
	}
	return own
}

func stepOf(top [][]records.Logit, step int) []records.Logit {
	if step < len(top) {
		return top[step]
	}
	return nil
}

// weighStep judges a step at which the arm picked another token. Each side that gave logits must have found the two close.
func (h *holding) weighStep(saying records.Saying, s sample, step int) finding {
	picks := [2]int32{saying.Tokens[step], s.Tokens[step]}
	found := finding{verdict: records.Unexplained}
	if theirs := stepOf(saying.Top, step); len(theirs) > 0 {
		found.verdict = closeness(withoutBanned(theirs, picks[0], picks), picks, h.campaign.Limits.NearTie)
	}
	if ours := stepOf(s.Top, step); len(ours) > 0 && len(stepOf(saying.Top, step)) > 0 {
		found = worse(found, finding{verdict: closeness(withoutBanned(ours, picks[1], picks), picks, h.campaign.Limits.NearTie)})
	}
	found.detail = fmt.Sprintf("at step %d of %s, after %q, it picks %q where the reference has %q",
		step, s.place(), h.spellSaved(window(saying.Tokens, step-quotedTokens, step)), h.spellSaved(picks[1:]), h.spellSaved(picks[:1]))
	return found
}

func (h *holding) spellSaved(tokens []int32) string {
	var text strings.Builder
	for _, token := range tokens {
		text.WriteString(cmp.Or(h.campaign.Reference.Pieces[token], h.spell([]int32{token})))
	}
	return text.String()
}

// weighLengths judges answers that agree as far as both go. Engines differ in whether they stop at end-of-text, but one
// engine must not change its mind.
func (h *holding) weighLengths(saying records.Saying, s sample) finding {
	made, asked := tokensMade(s), s.workload.TokensFor(s.Prompt)
	stoppedSooner := made < min(asked, saying.Count)
	switch {
	case stoppedSooner && (h.foreign || s.FinishReason == records.FullContext):
		h.leaveUnjudged("it stops after %d of the reference's %d tokens in %s", made, saying.Count, s.place())
	case stoppedSooner, made > saying.Count && s.workload.Name == records.ReferenceWorkload && !h.foreign:
		return finding{verdict: records.Divergent, detail: fmt.Sprintf("it makes %d tokens in %s, where the reference stops after %d", made, s.place(), saying.Count)}
	}
	return finding{}
}

func tokensMade(s sample) int {
	return cmp.Or(len(s.Tokens), s.TokenCount, s.workload.TokensFor(s.Prompt))
}

func (h *holding) match() records.Match {
	return looser(h.arm, records.Arm{Match: h.campaign.Reference.Match})
}

func (h *holding) reportTokens() {
	check := records.Check{Gate: records.GateTokens, Arm: h.arm.Name, Baseline: records.ReferenceName}
	file, verdict := h.campaign.Reference.File, h.worst.verdict
	agreement := fmt.Sprintf("%s over %s of %s", verdict, plural(h.tokens, "token"), file)
	parting := fmt.Sprintf("%s: %d of %s part from %s; %s", verdict, h.parted, plural(h.all, "generation"), file, h.worst.detail)
	switch {
	case !passes(verdict, h.match()) && verdict == records.Unexplained:
		h.add(check, records.Fail, "%s. No logits show whether that is a tie: save the reference with an engine that gives them", parting)
	case !passes(verdict, h.match()):
		h.add(check, records.Fail, "%s", parting)
	case isWorse(verdict, records.NearTie):
		h.add(check, records.Unchecked, "%s (allowed by match: any)", parting)
	case h.unjudged != "" || h.tokens == 0:
		h.add(check, records.Unchecked, "%s; %s", agreement, cmp.Or(h.unjudged, "nothing could be compared"))
	default:
		h.add(check, records.Pass, "%s", agreement)
	}
}

func (h *holding) reportDrift() {
	check := records.Check{Gate: records.GateLogits, Arm: h.arm.Name, Baseline: records.ReferenceName}
	if len(h.kl) == 0 {
		if h.campaign.Mode == records.Compare { // a timed campaign does not claim to have compared logits
			h.add(check, records.Unchecked, "the arm or the reference has no logits")
		}
		return
	}
	meanLimit, maxLimit := h.campaign.Limits.MeanKL, h.campaign.Limits.MaxKL
	if h.foreign {
		meanLimit, maxLimit = h.campaign.Reference.ForeignMeanKL, h.campaign.Reference.ForeignMaxKL
	}
	mean, _ := stats.Mean(h.kl) // fails only on no input
	drift := fmt.Sprintf("mean KL %.2g and max KL %.2g over the best tokens of %s", mean, slices.Max(h.kl), plural(len(h.kl), "step"))
	switch limits := fmt.Sprintf("mean_kl %g and max_kl %g", meanLimit, maxLimit); {
	case mean <= meanLimit && slices.Max(h.kl) <= maxLimit:
		h.add(check, records.Pass, "%s, within %s", drift, limits)
	case h.match() == records.MatchAny:
		h.add(check, records.Unchecked, "%s, against %s (allowed by match: any)", drift, limits)
	default:
		h.add(check, records.Fail, "%s, against %s", drift, limits)
	}
}
