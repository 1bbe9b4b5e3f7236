package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// An answer under load shared a batch or hit a prefix cache. Either changes the order of sums, so a sound engine may
// part there even from itself, at a near-tie. Which requests met cannot be arranged again, so every answer in dispute
// is fed to the first arm alone, which shows how far each token was from its best.

// judgedApart reports whether a prompt's answers are left to the rules for load or for sampling.
func (j *judge) judgedApart(workload *records.Workload, prompt int) bool {
	return !j.firstRules() && (workload.Prompts[prompt].Temperature > 0 || workload.UnderLoad())
}

// A loadTally is how the answers under load of an arm, or of a pair, fared.
type loadTally struct {
	finding
	compared, parted, steps int
	batched, partedBatched  bool
	telling                 bool            // some answer proves something
	partedAsText            map[string]bool // the questions whose answers could not be fed back for want of ids
}

func newLoadTally() loadTally {
	return loadTally{finding: finding{verdict: records.Identical}, partedAsText: map[string]bool{}}
}

func (t *loadTally) add(j *judge, a, b sample) {
	t.compared++
	t.steps += steps(b.Generation, b.workload) + 1
	t.telling = t.telling || !provesLittle(b)
	t.batched = t.batched || a.workload.Concurrency > 1
	switch agreed, comparable := agreeSoFar(a, b); {
	case b.NonFinite || !comparable:
		t.finding = worse(t.finding, j.againstItself(a, b, records.MatchIdentical))
	case !agreed:
		t.parted++
		if !hasIDs(a, b) {
			t.partedAsText[questionOf(a.workload.Prompts[a.Prompt])] = true
		}
		t.partedBatched = t.partedBatched || a.workload.Concurrency > 1
		t.finding = worse(t.finding, j.fedBack(a, b))
	}
}

// agreeSoFar compares two answers to one question as far as both were asked to go.
func agreeSoFar(a, b sample) (agreed, comparable bool) {
	if a.workload.TokensFor(a.Prompt) > b.workload.TokensFor(b.Prompt) {
		a, b = b, a
	}
	equal, comparable := same(a, b)
	if equal || !comparable || steps(a.Generation, a.workload)+1 < a.workload.TokensFor(a.Prompt) {
		return equal, comparable
	}
	if hasIDs(a, b) {
		return commonPrefix(a.Tokens, b.Tokens) == len(a.Tokens), true
	}
	whole := strings.TrimRight(strings.ToValidUTF8(*a.Text, ""), "\uFFFD") // it may have ended inside a character
	return a.workload.TokensFor(a.Prompt) < b.workload.TokensFor(b.Prompt) && strings.HasPrefix(*b.Text, whole), true
}

func loadOf(s sample) string {
	waves := s.workload.Waves()
	wave := waves[slices.IndexFunc(waves, func(w records.Wave) bool { return s.Prompt < w.To })]
	switch {
	case wave.InFlight > 1:
		return fmt.Sprintf("with up to %d in flight", wave.InFlight)
	case s.workload.Prompts[s.Prompt].Cache:
		return "with the prefix cache on"
	}
	return "on its own"
}

// greedyUnderLoad returns the prompts of a workload that these rules judge.
func greedyUnderLoad(workload *records.Workload) (prompts []int) {
	if !workload.UnderLoad() {
		return nil
	}
	for i, prompt := range workload.Prompts {
		if prompt.Temperature == 0 {
			prompts = append(prompts, i)
		}
	}
	return prompts
}

// checkLoad sets each of an arm's answers under load against its longest to the same question.
func (j *judge) checkLoad(arm records.Arm, result *records.ArmResult) loadTally {
	tally := newLoadTally()
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		samples, question := j.samples(arm.Name, workload), firstAsked(workload)
		answers := make([][]sample, len(samples))
		for _, prompt := range greedyUnderLoad(workload) {
			answers[question[prompt]] = append(answers[question[prompt]], samples[prompt]...)
		}
		for _, all := range answers {
			slices.SortStableFunc(all, func(a, b sample) int { return workload.TokensFor(b.Prompt) - workload.TokensFor(a.Prompt) })
			for k, s := range all {
				if k > 0 || s.NonFinite {
					tally.add(j, all[0], s)
				}
			}
		}
	}
	if tally.compared == 0 {
		return tally
	}
	if tally.batched && tally.verdict != records.Unproven {
		result.BatchInvariant = new(!tally.partedBatched)
		answer := map[bool]string{true: "yes", false: "no"}[*result.BatchInvariant]
		result.Details = append(result.Details, records.Detail{Label: "batch-invariant", Value: answer})
	}
	outcome, detail := tally.outcome(arm, arm)
	if outcome == records.Fail && isWorse(records.Unproven, tally.verdict) {
		detail = fmt.Sprintf("%s: %s", records.Nondeterministic, detail)
		tally.verdict = records.Nondeterministic
	}
	if tally.verdict == records.Unproven {
		outcome = records.Unchecked // its pairs fail
	}
	j.add(records.Check{Gate: records.GateTokens, Arm: arm.Name}, outcome, "%s", detail)
	tally.detail = detail
	return tally
}

// compareLoad sets each of an arm's answers under load against the baseline's to the same request. ofBaseline and
// ofArm are what the two arms' own checks found.
func (j *judge) compareLoad(c *records.Comparison, baseline, arm records.Arm, ofBaseline, ofArm loadTally) {
	tally, own := newLoadTally(), worse(ofBaseline.finding, ofArm.finding)
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		theirs, ours := j.samples(baseline.Name, workload), j.samples(arm.Name, workload)
		for _, prompt := range greedyUnderLoad(workload) {
			for _, s := range ours[prompt] {
				if len(theirs[prompt]) > 0 {
					tally.add(j, theirs[prompt][0], s)
				}
			}
		}
	}
	if tally.compared == 0 {
		return
	}
	outcome, detail := tally.outcome(baseline, arm)
	if outcome == records.Unchecked && looser(baseline, arm) == records.MatchIdentical && tally.isNoNoise(ofBaseline) {
		outcome = records.Fail
		detail = fmt.Sprintf("%s: %s parts under load on %d prompts, while %s is the same in all of its %s, so that is not the engine's noise",
			tally.verdict, arm.Name, len(tally.partedAsText), baseline.Name, plural(ofBaseline.compared, "answer"))
	}
	if !isWorse(own.verdict, records.Unproven) { // or else the arm's own check has failed
		j.add(records.Check{Gate: records.GateTokens, Arm: arm.Name, Baseline: baseline.Name}, outcome, "%s", detail)
	}
	if isBuiltIn := arm.Loop != "" && baseline.Loop != ""; !isBuiltIn || !isTie(own.verdict) { // its batches are the same in every arm
		tally.finding = worse(tally.finding, own)
	}
	covered := fmt.Sprintf("all %s under load", plural(tally.compared, "answer"))
	if tally.parted > 0 {
		covered = fmt.Sprintf("%d of %s under load", tally.parted, plural(tally.compared, "answer"))
	}
	if tally.parted == 0 && tally.verdict != records.Identical {
		covered = "an arm parts from itself under load"
	}
	j.merge(c, tally.finding, covered, tally.steps)
}

// isNoNoise reports whether answers that are only text part too often from those of a baseline that never
// parts from itself. Two arms with the same noise would show that less than once in fifty times, however great it is.
func (t *loadTally) isNoNoise(ofBaseline loadTally) bool {
	const fewestQuestions = 4
	return t.verdict == records.Unexplained && len(t.partedAsText) >= fewestQuestions &&
		ofBaseline.verdict == records.Identical && ofBaseline.compared >= fewestQuestions
}

// merge adds to a comparison what other rules found.
func (j *judge) merge(c *records.Comparison, found finding, covered string, steps int) {
	c.Steps += steps
	switch {
	case isTie(c.Tokens) && isTie(found.verdict): // a tie is shown best where each arm ran alone
		c.Coverage += ", and near-ties in " + covered
	case c.Coverage == nothingCompared, isWorse(found.verdict, c.Tokens):
		c.Tokens, c.Coverage, c.Difference, c.Fault = found.verdict, covered, found.first, found.fault
	case c.Tokens == records.Identical:
		c.Coverage += ", and " + covered
	}
}

// outcome holds the tally to what two arms allow under load. Where the file sets no match, answers that could not be
// fed back are no evidence either way.
func (t *loadTally) outcome(a, b records.Arm) (records.Outcome, string) {
	isDefault := a.MatchUnderLoad != "" && b.MatchUnderLoad != ""
	a.Match, b.Match = cmp.Or(a.MatchUnderLoad, a.Match), cmp.Or(b.MatchUnderLoad, b.Match)
	match := looser(a, b)
	parted := fmt.Sprintf("%s: %d of %s under load part", t.verdict, t.parted, plural(t.compared, "answer"))
	if t.detail != "" {
		parted += ": " + t.detail
	}
	switch {
	case t.verdict == records.Identical && !t.telling && a.Name != b.Name:
		return records.Unchecked, "the answers under load are the same, but each is one token over and over, or next to nothing"
	case t.verdict == records.Identical:
		return records.Pass, fmt.Sprintf("the same in %s under load", plural(t.compared, "answer"))
	case t.verdict == records.Unexplained && isDefault && t.detail != "":
		return records.Unchecked, parted
	case t.verdict == records.Unexplained && isDefault:
		return records.Unchecked, parted + ", and not all could be fed back to tell a fault from a near-tie"
	case !passes(t.verdict, match):
		return records.Fail, fmt.Sprintf("%s, where %s", parted, demandOf(match))
	case isTie(t.verdict):
		return records.Pass, parted + ", and fed back, every token is near the best"
	}
	return records.Unchecked, parted + " (allowed by match: any)"
}
