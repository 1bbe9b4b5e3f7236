package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// An answer is one of the lines that every report opens with.
type answer struct {
	Label, Text string
	Tone        tone
}

func (a answer) String() string { return a.Label + ": " + a.Text }

var answerTones = map[records.Answer]tone{records.AnswerProven: toneGood, records.AnswerFailed: toneBad, records.AnswerUnchecked: toneWarn}

// answerLines words a campaign's three answers, after its failure if it has one. The caveats have the details.
func answerLines(e *records.Entry) []answer {
	answers := e.Answers()
	speedTone := toneWarn
	if answers.Speed == records.Faster && isSound(e) && !verdictOf(e).Provisional {
		speedTone = toneGood
	}
	return append(failure(e),
		answer{"Speed", speedAnswer(e), speedTone},
		answer{"Replay", reasoned(e, records.GateReplays, answers.Replay, replayEvidence), answerTones[answers.Replay]},
		answer{capitalised(saidIn(e)), reasoned(e, records.GateTokens, answers.Tokens, tokenEvidence), answerTones[answers.Tokens]},
	)
}

// lead is a campaign's answers as one paragraph.
func lead(e *records.Entry) string {
	var parts []string
	for _, a := range answerLines(e) {
		parts = append(parts, a.String())
	}
	return strings.Join(parts, " ")
}

// failure names every arm that failed a gate, or is empty.
func failure(e *records.Entry) []answer {
	var failed []string
	baselines := map[string][]string{}
	for _, check := range slices.Concat(verdictOf(e).Checks, cmp.Or(e.Ruling, &records.Ruling{}).Checks) {
		// A job's gates fail with the campaign, which says nothing new.
		isEcho := e.Status() != records.Clean && (check.Gate == records.GateVerdict || check.Gate == records.GateStrict)
		if !check.Failed() || isEcho {
			continue
		}
		gate := failedGate(e, check)
		if !slices.Contains(failed, gate) {
			failed = append(failed, gate)
		}
		if check.Baseline != "" && !slices.Contains(baselines[gate], check.Baseline) {
			baselines[gate] = append(baselines[gate], check.Baseline)
		}
	}
	for i, gate := range failed {
		if baselines[gate] != nil {
			failed[i] += " against " + strings.Join(baselines[gate], " and ")
		}
	}
	switch {
	case e.Status() == records.Incomplete:
		return []answer{{"Incomplete", strings.Join(append(failed, "the campaign did not run to its end."), "; "), toneBad}}
	case failed != nil:
		return []answer{{"Failed", strings.Join(failed, "; ") + ".", toneBad}}
	}
	return nil
}

func failedGate(e *records.Entry, check records.Check) string {
	if check.Gate == records.GateLegs && check.Arm != "" {
		return "a leg of " + check.Arm + " went wrong"
	}
	return fmt.Sprintf("%s fails the %s gate", cmp.Or(check.Arm, "the campaign"), gateName(e, check.Gate))
}

func speedAnswer(e *records.Entry) string {
	v, c := verdictOf(e), e.Headline()
	fastest := v.Fastest()
	switch doubts := checksOf(e, records.GateSpeed, records.Unchecked, records.Fail); {
	case e.Campaign.Mode == records.Compare:
		return "not judged: a comparison times nothing."
	case e.Campaign.Simulated():
		return "not judged: the device is simulated."
	case doubts != nil && (c == nil || c.Ratio == nil):
		return "not judged: " + firstOf(e, doubts)
	case fastest == nil:
		return "not judged: no leg was timed."
	case c == nil || c.Ratio == nil:
		return fmt.Sprintf("%s ran at %s, with no other arm's speed to set it against.", fastest.Name, timedRate(e, fastest))
	}
	ratio, bounds := shortRatio(*c)
	if bounds != "" {
		bounds = "95% interval " + bounds
	}
	verdict := string(c.Speed)
	if !isSound(e) {
		verdict = "not to be used"
	} else if v.Provisional {
		verdict += ", provisionally"
	}
	text := qualified(fmt.Sprintf("%s: %s ran at %s× the speed of %s", verdict, c.Arm, ratio, c.Baseline), bounds)
	switch {
	case !isSound(e):
		text += "."
	case fastest.Name == c.Arm && c.Speed == records.Faster:
		text += fmt.Sprintf(", and was the fastest at %s.", timedRate(e, fastest))
	default:
		text += fmt.Sprintf(". The fastest by its median was %s, at %s.", fastest.Name, timedRate(e, fastest))
	}
	if isBuiltInOnCPU(e) && c.Speed != records.Faster {
		text += " That is as expected on a CPU, where a launch is only a function call."
	}
	return text
}

func timedRate(e *records.Entry, arm *records.ArmResult) string {
	return qualified(rate(arm.Speed())+" "+unitOf(e), arm.Timing)
}

// reasoned gives an answer with the first check that decided it or, where none went wrong, with the evidence.
func reasoned(e *records.Entry, gate records.Gate, given records.Answer, evidence func(*records.Entry, bool) string) string {
	against := checksOf(e, gate, records.Unchecked)
	if given == records.AnswerFailed {
		against = checksOf(e, gate, records.Fail, records.Waived)
	}
	// Of the replays that went unchecked, those of an arm that must replay matter most.
	if at := slices.IndexFunc(against, func(c records.Check) bool { return mustReplay(e, c.Arm) }); at > 0 && given == records.AnswerUnchecked {
		against[0], against[at] = against[at], against[0]
	}
	switch {
	case against != nil && against[0].Outcome == records.Waived:
		return "failed, and waived: " + firstOf(e, against)
	case against != nil:
		return fmt.Sprintf("%s: %s", given, firstOf(e, against))
	case e.Status() == records.Incomplete:
		return "unchecked: nothing failed in the legs that finished."
	}
	return fmt.Sprintf("%s: %s.", given, evidence(e, given == records.AnswerProven))
}

// firstDifference returns where the two arms of a failed check of tokens first differ, or nil.
func firstDifference(e *records.Entry, check records.Check) *records.Difference {
	if check.Gate != records.GateTokens || !check.Failed() {
		return nil
	}
	for _, c := range verdictOf(e).Comparisons {
		if c.Arm == check.Arm && c.Baseline == check.Baseline {
			return cmp.Or(c.Fault, c.Difference)
		}
	}
	return nil
}

// firstOf words the first of some checks, and counts the rest.
func firstOf(e *records.Entry, checks []records.Check) string {
	first := checks[0]
	text := strings.TrimPrefix(detailOf(first), "replay unverified: ")
	switch d := firstDifference(e, first); {
	case d != nil && !strings.Contains(text, placeOf(d)):
		text = fmt.Sprintf("%s differs from %s at %s; %s", first.Arm, first.Baseline, placeOf(d), text)
	case first.Baseline != "":
		text = fmt.Sprintf("%s against %s, %s", first.Arm, first.Baseline, text)
	case first.Arm != "" && !strings.HasPrefix(text, first.Arm+" "):
		text = fmt.Sprintf("in %s, %s", first.Arm, text)
	}
	if len(checks) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(checks)-1)
	}
	return text + "."
}

// opening is the answers, and then how far they hold: what a failure takes, and what was tried.
func opening(e *records.Entry) []answer {
	v, all := verdictOf(e), answerLines(e)
	if v.Shrunk != "" {
		all = append(all, answer{"Shrunk", v.Shrunk, toneBad})
	}
	if v.Reproducer != "" {
		all = append(all, answer{"Repeat", ShellLine("capbench", "compare", v.Reproducer), toneBad})
	}
	if v.Covered != "" {
		all = append(all, answer{Label: "Tried", Text: v.Covered})
	}
	return all
}
