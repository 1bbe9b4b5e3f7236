package records

import (
	"cmp"
	"slices"
)

// Answers are what a campaign showed: whether the captured graph is faster, whether it really replayed, and whether
// it said the same thing. They sum up the verdict's checks, so a record of any age has them.
type Answers struct {
	Speed  Speed  `json:"speed"` // that of [Entry.Headline]
	Replay Answer `json:"replay"`
	Tokens Answer `json:"tokens"`
}

// An Answer says whether a claim was shown to hold.
type Answer string

// The answers. A failure that was waived is still a failure here.
const (
	AnswerProven    Answer = "proven"
	AnswerFailed    Answer = "failed"
	AnswerUnchecked Answer = "unchecked"
)

// Answers returns the campaign's three answers. Nothing is proven by one that is incomplete.
func (e *Entry) Answers() Answers {
	answers := Answers{Speed: NotJudged}
	if c := e.Headline(); c != nil {
		answers.Speed = c.Speed
	}
	answers.Replay = e.answer(GateReplays, e.showsReplay())
	answers.Tokens = e.answer(GateTokens, e.showsAgreement())
	return answers
}

// Checks returns the checks of a gate: the verdict's, and then the ruling's.
func (e *Entry) Checks(gate Gate) []Check {
	all := slices.Concat(cmp.Or(e.Verdict, &Verdict{}).Checks, cmp.Or(e.Ruling, &Ruling{}).Checks)
	return slices.DeleteFunc(all, func(c Check) bool { return c.Gate != gate })
}

func (e *Entry) answer(gate Gate, shown bool) Answer {
	answer := AnswerProven
	if !shown || e.Status() == Incomplete {
		answer = AnswerUnchecked
	}
	for _, check := range e.Checks(gate) {
		switch check.Outcome {
		case Fail, Waived:
			return AnswerFailed
		case Unchecked:
			answer = AnswerUnchecked
		}
	}
	return answer
}

// showsReplay reports whether some arm must replay, and each of those has been checked.
func (e *Entry) showsReplay() (shown bool) {
	checks := e.Checks(GateReplays)
	for _, arm := range e.Campaign.Arms {
		if !arm.Replays.MustReplay() {
			continue
		}
		shown = slices.ContainsFunc(checks, func(c Check) bool { return c.Arm == arm.Name })
		if !shown {
			return false
		}
	}
	return shown
}

// showsAgreement reports whether an arm has been checked against something other than itself, and every pair has.
func (e *Entry) showsAgreement() bool {
	pairs := map[[2]string]bool{}
	for _, check := range e.Checks(GateTokens) {
		if check.Baseline != "" {
			pairs[[2]string{check.Arm, check.Baseline}] = true
		}
	}
	missing := func(c Comparison) bool { return !pairs[[2]string{c.Arm, c.Baseline}] }
	return len(pairs) > 0 && !slices.ContainsFunc(cmp.Or(e.Verdict, &Verdict{}).Comparisons, missing)
}

// Headline returns the comparison that answers whether capture is faster, or nil if there are no two arms. Wherever
// they stand in the list, it sets the fastest arm that must replay against the first that need not. Where the rules
// on replay do not tell the arms apart, it sets the fastest of the others against the first.
func (e *Entry) Headline() *Comparison {
	if e.Verdict == nil || len(e.Verdict.Arms) < 2 {
		return nil
	}
	var replaying, eager []ArmResult
	for _, result := range e.Verdict.Arms {
		mustReplay := func(arm Arm) bool { return arm.Name == result.Name && arm.Replays.MustReplay() }
		if slices.ContainsFunc(e.Campaign.Arms, mustReplay) {
			replaying = append(replaying, result)
		} else {
			eager = append(eager, result)
		}
	}
	if replaying == nil || eager == nil {
		eager, replaying = e.Verdict.Arms[:1], e.Verdict.Arms[1:]
	}
	return e.Verdict.comparison(fastest(replaying).Name, eager[0].Name)
}

// Fastest returns the arm with the highest median speed, or nil if none was timed.
func (v *Verdict) Fastest() *ArmResult {
	if arm := fastest(v.Arms); arm.Speed() != nil {
		return &arm
	}
	return nil
}

// fastest returns the last of the arms if none was timed.
func fastest(arms []ArmResult) (best ArmResult) {
	for _, arm := range arms {
		if best.Speed() == nil || arm.Speed() != nil && *arm.Speed() >= *best.Speed() {
			best = arm
		}
	}
	return best
}

// comparison sets arm against baseline, whichever of them comes first in the campaign.
func (v *Verdict) comparison(arm, baseline string) *Comparison {
	for _, c := range v.Comparisons {
		switch {
		case c.Arm == arm && c.Baseline == baseline:
			return &c
		case c.Arm == baseline && c.Baseline == arm:
			return c.reversed()
		}
	}
	return nil
}

// reversed keeps only what can be read from the other side.
func (c Comparison) reversed() *Comparison {
	inverse := func(ratio *float64) *float64 {
		if ratio == nil || *ratio == 0 {
			return nil
		}
		return new(1 / *ratio)
	}
	return &Comparison{
		Arm: c.Baseline, Baseline: c.Arm, Ratio: inverse(c.Ratio), Low: inverse(c.High), High: inverse(c.Low),
		Speed: cmp.Or(map[Speed]Speed{Faster: Slower, Slower: Faster}[c.Speed], c.Speed), TriplesNeeded: c.TriplesNeeded,
		Tokens: c.Tokens, Coverage: c.Coverage, Steps: c.Steps,
	}
}
