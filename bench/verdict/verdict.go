// Package verdict judges a campaign from its legs. It is pure: the same record always gives the same verdict.
package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// MinTriples is the fewest triples with which a campaign is not provisional.
const MinTriples = 6

// judge is one judgement in progress.
type judge struct {
	campaign *records.Campaign
	legs     []records.Leg
	leftOut  []records.Leg
	pieces   map[int32]string
	audits   map[auditKey][]sample
	unfed    map[auditKey]sample // what an arm said in an audit that could not feed it
	asked    map[*records.Workload][]int
	verdict  records.Verdict
}

// Judge returns the verdict on the legs of a campaign, which need not be finished. It changes neither.
func Judge(campaign *records.Campaign, legs []records.Leg) records.Verdict {
	j := newJudge(campaign, legs)
	complete := j.checkLegs()
	complete = j.checkWhole(legs) && complete
	j.joinBursts()
	j.chooseClock()
	speeds := j.speeds()

	said := j.agreement()
	for i, arm := range campaign.Arms {
		j.verdict.Arms = append(j.verdict.Arms, j.armResult(arm, speeds[arm.Name]))
		said.checkAlone(i)
		j.checkSpeed(arm, speeds[arm.Name])
		j.checkReplays(arm, &j.verdict.Arms[i])
		if j.firstRules() {
			j.checkMemory(arm)
			continue
		}
		said.checkUnderLoad(i)
		j.checkBatchReplays(arm, &j.verdict.Arms[i])
		j.checkTallies(arm)
		j.checkPiecewise(arm)
		j.checkCaptures(arm)
		j.checkGrowth(arm)
		said.checkSaved(i)
	}
	for i, arm := range campaign.Arms {
		for k, baseline := range campaign.Arms[:i] {
			c := j.compareSpeed(baseline, arm, speeds)
			j.explainMedians(c, j.verdict.Arms[k], j.verdict.Arms[i])
			said.compare(&c, k, i)
			j.verdict.Comparisons = append(j.verdict.Comparisons, c)
		}
	}
	j.warnOfSameness()
	j.sayWhy()
	j.checkWorkOutside()
	j.judgeNoise(speeds)
	j.checkContext()
	j.checkLeftOut()
	if !j.firstRules() {
		j.warnOfPromptCounts()
		j.warnOfOneCore()
		j.verdict.Covered = said.covered()
	}
	j.inOwnUnit()
	for _, skip := range campaign.Skipped {
		j.add(records.Check{Gate: records.GateBattery}, records.Unchecked, "%s: %s", skip.Check, skip.Why)
	}

	switch {
	case !complete:
		j.verdict.Status = records.Incomplete
	case slices.ContainsFunc(j.verdict.Checks, records.Check.Failed):
		j.verdict.Status = records.Failed
	}
	return j.verdict
}

func newJudge(campaign *records.Campaign, legs []records.Leg) *judge {
	j := &judge{campaign: campaign.With(legs), legs: legs, pieces: map[int32]string{}}
	j.verdict = records.Verdict{Status: records.Clean, Comparisons: []records.Comparison{}, Checks: []records.Check{}}
	for _, leg := range legs {
		for token, piece := range leg.Pieces {
			j.pieces[token] = piece
		}
	}
	j.setAside()
	j.indexAudits()
	return j
}

// firstRules reports whether the campaign ran before [records.Rules] began to count. Whatever has changed an outcome
// or a figure since then must leave such a campaign alone.
func (j *judge) firstRules() bool { return j.campaign.Rules < 2 }

// add records a check, and turns a failure into a waived one if either of its arms has a waiver for the gate.
func (j *judge) add(check records.Check, outcome records.Outcome, format string, args ...any) {
	check.Outcome, check.Detail = outcome, fmt.Sprintf(format, args...)
	for _, waiver := range j.campaign.Waivers {
		if check.Outcome == records.Fail && waiver.Gate == check.Gate && (waiver.Arm == check.Arm || waiver.Arm == check.Baseline) {
			check.Outcome = records.Waived
			if waiver.Why != "" {
				check.Detail += " (waiver: " + waiver.Why + ")"
			}
		}
	}
	j.verdict.Checks = append(j.verdict.Checks, check)
}

func (j *judge) warn(format string, args ...any) {
	j.verdict.Warnings = append(j.verdict.Warnings, fmt.Sprintf(format, args...))
}

// A sample is one generation, with where it came from.
type sample struct {
	*records.Generation
	leg      *records.Leg
	workload *records.Workload
}

// samples returns, for each prompt of the workload, the generations in which arm went its own way. Those of a
// spoiled leg are among them: a crash does not unsay what came before it.
func (j *judge) samples(arm string, workload *records.Workload) [][]sample {
	samples := j.allSamples(arm, workload)
	for i := range samples {
		samples[i] = slices.DeleteFunc(samples[i], func(s sample) bool { return s.OutputOmitted || wasRefused(s.Generation) })
	}
	return samples
}

// allSamples is samples with those, too, of which the engine did not show what it said.
func (j *judge) allSamples(arm string, workload *records.Workload) [][]sample {
	samples := make([][]sample, len(workload.Prompts))
	for i := range j.legs {
		leg := &j.legs[i]
		if leg.Arm != arm || leg.Workload != workload.Name || leg.Follows != "" || leg.Audits != nil {
			continue
		}
		for k := range leg.Generations {
			if g := &leg.Generations[k]; g.Prompt >= 0 && g.Prompt < len(samples) {
				samples[g.Prompt] = append(samples[g.Prompt], sample{g, leg, workload})
			}
		}
	}
	return samples
}

// steps returns the number of decode steps: one for each token after the first. Without tokens, each pass is one.
func steps(g *records.Generation, workload *records.Workload) int {
	if g.Calls != nil {
		return g.Calls.Count
	}
	if wasRefused(g) {
		return 0
	}
	return cmp.Or(len(g.Tokens), g.TokenCount, workload.TokensFor(g.Prompt)) - 1
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
