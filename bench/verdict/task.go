package verdict

import (
	"fmt"

	"github.com/capbench/capbench/records"
)

// All that differs between tasks is their unit of work, which [steps] and [timedTokens] count, and what it means for
// two arms to agree. Order, intervals, replays and the witness are judged alike for all.

// An agreement is one task's rules on what arms said. Each adds checks of the tokens gate. Arms go by their index.
type agreement interface {
	// checkAlone holds an arm to itself, and checkUnderLoad does so for its answers that shared the engine.
	checkAlone(arm int)
	checkUnderLoad(arm int)
	checkSaved(arm int) // against the campaign's reference, if it has one
	compare(c *records.Comparison, baseline, arm int)
	// covered says in a line what was tried.
	covered() string
}

func (j *judge) agreement() agreement {
	switch j.campaign.Task {
	case records.Forward:
		return newOutputRules(j)
	case records.Decide:
		return newDecisionRules(j)
	}
	return &tokenRules{judge: j, alone: make([]finding, len(j.campaign.Arms)), underLoad: make([]loadTally, len(j.campaign.Arms))}
}

// tokenRules keep what each arm's own checks found, since a pair is no better than either of its arms.
type tokenRules struct {
	*judge
	alone     []finding
	underLoad []loadTally
}

func (t *tokenRules) checkAlone(arm int) { t.alone[arm] = t.checkConsistency(t.campaign.Arms[arm]) }

func (t *tokenRules) checkUnderLoad(arm int) {
	t.underLoad[arm] = t.checkLoad(t.campaign.Arms[arm], &t.verdict.Arms[arm])
}

func (t *tokenRules) checkSaved(arm int) { t.checkReference(t.campaign.Arms[arm]) }

func (t *tokenRules) compare(c *records.Comparison, k, i int) {
	baseline, arm := t.campaign.Arms[k], t.campaign.Arms[i]
	t.compareTokens(c, baseline, arm, worse(t.alone[k], t.alone[i]))
	if !t.firstRules() {
		t.compareLoad(c, baseline, arm, t.underLoad[k], t.underLoad[i])
		t.compareSampled(c, baseline, arm)
		t.checkCompared(*c)
	}
	t.compareLogits(c, baseline, arm)
}

// hold adds the check of a task without tokens. doubt, if not empty, is why agreement would prove nothing.
func (j *judge) hold(check records.Check, found finding, match records.Match, doubt string) {
	check.Gate = records.GateTokens
	switch {
	case found.verdict == records.Close && match == records.MatchIdentical:
		j.add(check, records.Fail, "%s: %s (match: identical allows no difference)", found.verdict, found.detail)
	case isWorse(found.verdict, records.Close) && match == records.MatchAny && found.verdict != records.Degenerate:
		j.add(check, records.Unchecked, "%s: %s (allowed by match: any)", found.verdict, found.detail)
	case isWorse(found.verdict, records.Close):
		j.add(check, records.Fail, "%s: %s", found.verdict, found.detail)
	case doubt != "":
		j.add(check, records.Unchecked, "%s: %s, but %s", found.verdict, found.detail, doubt)
	default:
		j.add(check, records.Pass, "%s: %s", found.verdict, found.detail)
	}
}

// callsOf returns an arm's generations of every workload, in the order that they ran. A spoiled leg's are among them.
func (j *judge) callsOf(arm string) (samples []sample) {
	workloads := map[string]*records.Workload{}
	for i := range j.campaign.Workloads {
		workloads[j.campaign.Workloads[i].Name] = &j.campaign.Workloads[i]
	}
	for i := range j.legs {
		leg := &j.legs[i]
		workload := workloads[leg.Workload]
		for k := range leg.Generations {
			g := &leg.Generations[k]
			if leg.Arm == arm && g.Calls != nil && workload != nil && g.Prompt >= 0 && g.Prompt < len(workload.Prompts) {
				samples = append(samples, sample{g, leg, workload})
			}
		}
	}
	return samples
}

// A task's nouns are what it calls one step, what its speed counts, what it is asked for, and one result.
type nouns struct{ step, unit, request, result string }

func (j *judge) nouns() nouns {
	switch j.campaign.Task {
	case records.Forward:
		return nouns{"call", "call", "repeat", "repeat"}
	case records.Decide:
		return nouns{"pass", "input token", "request", "request"}
	}
	return nouns{"token", "token", "request", "generation"}
}

// numbered names a generation within its leg.
func (j *judge) numbered(g *records.Generation) string {
	switch j.campaign.Task {
	case records.Forward:
		return fmt.Sprint("repeat ", g.Repeat)
	case records.Decide:
		return fmt.Sprintf("repeat %d of request %d", g.Repeat, g.Prompt)
	}
	return fmt.Sprintf("repeat %d of prompt %d", g.Repeat, g.Prompt)
}

// shortfall is the outcome of too few replays. Engines capture a prompt's pass only up to some length, so among
// decisions that fails only an arm that is required to replay, or that never does.
func (j *judge) shortfall(arm records.Arm, replays int) records.Outcome {
	if j.campaign.Task == records.Decide && arm.Replays == records.ReplaysExpected && replays > 0 {
		return records.Unchecked
	}
	return records.Fail
}

// inOwnUnit comes last. The rules work in the fields that are named for tokens, which must hold no other unit.
func (j *judge) inOwnUnit() {
	if j.campaign.Task == records.Generate {
		return
	}
	j.verdict.Unit = j.campaign.Task.Unit()
	for i := range j.verdict.Arms {
		arm := &j.verdict.Arms[i]
		arm.Rate, arm.TokensPerSecond = arm.TokensPerSecond, nil
		arm.ForetoldRate, arm.ForetoldTokensPerSecond = arm.ForetoldTokensPerSecond, nil
		arm.PerCall, arm.PerToken = arm.PerToken, nil
		for k, leg := range arm.Legs {
			arm.Legs[k] = records.LegSpeed{Leg: leg.Leg, Triple: leg.Triple, Rate: leg.TokensPerSecond}
		}
		if cost := arm.Capture; cost != nil && j.campaign.Task == records.Forward {
			cost.BreakEvenCalls, cost.BreakEvenTokens = cost.BreakEvenTokens, nil
		}
	}
}
