package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

var severity = []records.Tokens{
	records.Identical, records.Close, records.ExactTie, records.NearTie, records.Unexplained, records.Divergent,
	records.Unproven, records.Nondeterministic, records.Degenerate,
}

func isWorse(a, b records.Tokens) bool { return slices.Index(severity, a) > slices.Index(severity, b) }

func isTie(verdict records.Tokens) bool {
	return verdict == records.ExactTie || verdict == records.NearTie
}

// A finding is a token verdict with its evidence.
type finding struct {
	verdict      records.Tokens
	detail       string
	first, fault *records.Difference
}

// worse prefers a among equals, so that the earliest evidence is what is shown.
func worse(a, b finding) finding {
	if isWorse(b.verdict, a.verdict) {
		return b
	}
	return a
}

// looser returns the setting that a pair of arms is held to.
func looser(a, b records.Arm) records.Match {
	for _, match := range []records.Match{records.MatchAny, records.MatchClose, records.MatchNearTie} {
		if a.Match == match || b.Match == match {
			return match
		}
	}
	return records.MatchIdentical
}

func passes(verdict records.Tokens, match records.Match) bool {
	worstAllowed := map[records.Match]records.Tokens{
		records.MatchIdentical: records.Identical, records.MatchNearTie: records.NearTie, records.MatchAny: records.Unproven,
	}
	return !isWorse(verdict, worstAllowed[match])
}

func hasIDs(a, b sample) bool { return len(a.Tokens) > 0 && len(b.Tokens) > 0 }

// same compares ids where both have them, and else text. Where a full context cut one short, it compares what there is.
func same(a, b sample) (equal, comparable bool) {
	cut := (a.FinishReason == records.FullContext || b.FinishReason == records.FullContext) && cutByContext(a, b)
	if hasIDs(a, b) {
		return slices.Equal(a.Tokens, b.Tokens) || cut && commonPrefix(a.Tokens, b.Tokens) == min(len(a.Tokens), len(b.Tokens)), true
	}
	if a.Text == nil || b.Text == nil || *a.Text+*b.Text == "" {
		return false, false
	}
	return *a.Text == *b.Text || cut && (strings.HasPrefix(*a.Text, *b.Text) || strings.HasPrefix(*b.Text, *a.Text)), true
}

// checkConsistency compares an arm with itself: repeats, legs, and prompts that were asked twice.
func (j *judge) checkConsistency(arm records.Arm) finding {
	found, compared := finding{verdict: records.Identical}, 0
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		firstAnswers := map[string]sample{}
		for prompt, samples := range j.samples(arm.Name, workload) {
			if j.judgedApart(workload, prompt) {
				continue
			}
			key := fmt.Sprint(workload.Prompts[prompt])
			for _, s := range samples {
				first, asked := firstAnswers[key]
				if !asked {
					first, firstAnswers[key] = s, s
				}
				compared++
				if !isWorse(found.verdict, records.Unproven) || s.NonFinite {
					found = worse(found, j.againstItself(first, s, arm.Match))
				}
			}
		}
	}
	found = worse(found, j.checkOmitted(arm))
	j.warnOfWeakOutput(arm)

	check := records.Check{Gate: records.GateTokens, Arm: arm.Name}
	switch {
	case !passes(found.verdict, records.MatchAny):
		j.add(check, records.Fail, "%s: %s", found.verdict, found.detail)
	case found.verdict == records.Unproven && len(j.campaign.Arms) == 1 && arm.Match != records.MatchAny:
		j.add(check, records.Fail, "%s: %s", found.verdict, found.detail) // with more arms, its pairs fail
	case found.verdict == records.Unproven:
		j.add(check, records.Unchecked, "%s: %s", found.verdict, found.detail)
	case isTie(found.verdict):
		j.add(check, records.Pass, "%s: %s", found.verdict, found.detail)
	case found.verdict != records.Identical:
		j.add(check, records.Unchecked, "%s: %s (allowed by match: any)", found.verdict, found.detail)
	case compared > 1:
		j.add(check, records.Pass, "agrees with itself in %s", plural(compared, "generation"))
	}
	return found
}

// checkOmitted does what can be done for generations of which the engine showed only the length.
func (j *judge) checkOmitted(arm records.Arm) finding {
	found, omitted, all := finding{verdict: records.Identical}, 0, 0
	for i := range j.campaign.Workloads {
		for _, samples := range j.allSamples(arm.Name, &j.campaign.Workloads[i]) {
			for _, s := range samples {
				all++
				if !s.OutputOmitted {
					continue
				}
				omitted++
				if first := samples[0]; steps(first.Generation, s.workload) != steps(s.Generation, s.workload) {
					detail := fmt.Sprintf("%s stops at one length in %s and at another in %s", arm.Name, first.place(), s.place())
					found = worse(found, finding{verdict: records.Nondeterministic, detail: detail})
				}
			}
		}
	}
	if omitted > 0 {
		j.add(records.Check{Gate: records.GateTokens, Arm: arm.Name}, records.Unchecked,
			"the engine shows only what its first repeat said, so %d of %s went unread", omitted, plural(all, "generation"))
	}
	return found
}

// againstItself holds an arm to its match only under concurrency, where no two batches need be alike.
func (j *judge) againstItself(first, s sample, match records.Match) finding {
	switch equal, comparable := same(first, s); {
	case s.NonFinite:
		return finding{verdict: records.Degenerate, detail: fmt.Sprintf("%s has non-finite logits in %s", s.leg.Arm, s.place())}
	case !comparable:
		return finding{verdict: records.Unproven, detail: s.leg.Arm + " gave neither tokens nor text"}
	case !equal && s.workload.Concurrency > 1:
		return j.underConcurrency(first, s, match)
	case !equal:
		return j.disagreement(first, s)
	}
	return finding{verdict: records.Identical}
}

func (j *judge) disagreement(first, second sample) finding {
	d := j.difference(first, second, firstParting(first, second))
	d.Verdict = records.Nondeterministic
	detail := fmt.Sprintf("%s says one thing in %s and another in %s", first.leg.Arm, first.place(), second.place())
	return finding{verdict: records.Nondeterministic, detail: detail, first: d}
}

func (s sample) place() string {
	return fmt.Sprintf("leg %d (%s, prompt %d, repeat %d)", s.leg.Number, s.workload.Name, s.Prompt, s.Repeat)
}

// coverage counts an arm's generations, for saying how much a verdict rests on.
type coverage struct {
	generations, parted, timedParted int
	tokens, telling                  int // in those generations, and in those of them that prove something
	byText                           bool
	spelledOtherwise                 string // where equal ids came with different text
	stoppedAt                        string // set if a tie could not be followed past
}

func (c coverage) String() string {
	text := "all " + plural(c.generations, "generation")
	if c.parted > 0 {
		timed := map[int]string{0: "none", c.parted: "all"}[c.timedParted]
		if timed == "" {
			timed = fmt.Sprint(c.timedParted)
		}
		text = fmt.Sprintf("%d of %s, %s of them timed", c.parted, plural(c.generations, "generation"), timed)
	}
	if c.stoppedAt != "" {
		text += ", " + c.stoppedAt
	}
	if c.byText {
		text += ", compared as text"
	}
	return text
}

const nothingCompared = "no generation of both arms finished"

// checkCompared comes after all the rules for tokens.
func (j *judge) checkCompared(c records.Comparison) {
	if c.Coverage == nothingCompared {
		j.add(records.Check{Gate: records.GateTokens, Arm: c.Arm, Baseline: c.Baseline}, records.Unchecked, nothingCompared)
	}
}

// compareTokens sets each prompt's first generation in one arm against that in the other. own is the worse of what
// the two arms' consistency found: if that is sound, the first generation stands for all.
func (j *judge) compareTokens(c *records.Comparison, baseline, arm records.Arm, own finding) {
	check, match := records.Check{Gate: records.GateTokens, Arm: arm.Name, Baseline: baseline.Name}, looser(baseline, arm)
	found, covered := finding{verdict: records.Identical}, coverage{}
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		theirs := j.samples(baseline.Name, workload)
		for prompt, ours := range j.samples(arm.Name, workload) {
			if len(ours) > 0 && len(theirs[prompt]) > 0 && !j.judgedApart(workload, prompt) {
				found = worse(found, j.comparePrompt(theirs[prompt][0], ours, &covered))
			}
		}
	}
	if covered.generations == 0 {
		c.Tokens, c.Coverage = records.Unproven, nothingCompared
		return
	}
	c.Tokens, c.Coverage, c.Difference, c.Fault = found.verdict, covered.String(), found.first, found.fault
	c.Steps = covered.tokens
	if found.detail != "" {
		c.Coverage = found.detail
	}
	if own.verdict != records.Identical && !isWorse(found.verdict, own.verdict) {
		c.Tokens, c.Coverage = own.verdict, own.detail
		if c.Difference == nil {
			c.Difference = own.first
		}
		if isWorse(own.verdict, records.Unproven) {
			return // the arm's own check has failed
		}
	}

	switch {
	case !passes(c.Tokens, match):
		j.add(check, records.Fail, "%s: %s, where %s", c.Tokens, c.Coverage, demandOf(match))
	case isWorse(c.Tokens, records.NearTie):
		j.add(check, records.Unchecked, "%s: %s (allowed by match: any)", c.Tokens, c.Coverage)
	case covered.stoppedAt != "":
		j.add(check, records.Unchecked, "%s: %s; the engine cannot be fed tokens, so later steps went unjudged", c.Tokens, c.Coverage)
	case covered.telling == 0 && !j.firstRules():
		j.add(check, records.Unchecked, "%s: %s, but each is one token over and over, or next to nothing, as two broken engines' would be", c.Tokens, c.Coverage)
	case covered.spelledOtherwise != "" && !j.firstRules():
		j.add(check, records.Unchecked, "the ids agree, but their text does not in %s: check that the ids are those that were generated", covered.spelledOtherwise)
	default:
		j.add(check, records.Pass, "%s: %s", c.Tokens, c.Coverage)
	}
}

func (j *judge) comparePrompt(theirs sample, ours []sample, covered *coverage) finding {
	covered.generations += len(ours)
	tokens := len(ours) * (steps(ours[0].Generation, ours[0].workload) + 1)
	if !j.hasDoubtfulCount(ours[0].workload, ours[0].Generation) {
		covered.tokens += tokens
	}
	if !provesLittle(ours[0]) {
		covered.telling += tokens
	}
	if covered.spelledOtherwise == "" && j.spellsOtherwise(theirs, ours[0]) {
		covered.spelledOtherwise = ours[0].place()
	}
	covered.byText = covered.byText || !hasIDs(theirs, ours[0])
	switch equal, comparable := same(theirs, ours[0]); {
	case !comparable:
		return finding{verdict: records.Unproven, detail: "one arm gave only ids and the other only text"}
	case equal:
		return finding{verdict: records.Identical}
	}
	covered.parted += len(ours)
	for _, s := range ours {
		if s.leg.Triple > 0 && s.Repeat >= s.workload.Warmup {
			covered.timedParted++
		}
	}
	if theirs.workload.Concurrency > 1 {
		return j.audited(theirs, ours[0])
	}
	return j.explain(theirs, ours[0], covered)
}
