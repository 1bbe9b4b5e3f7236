package reports

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/capbench/capbench/records"
)

// standing is the verdict with all that qualifies it, such as "clean (provisional; 1 waived)".
func standing(e *records.Entry) string {
	v := verdictOf(e)
	var notes []string
	if e.Campaign.SelfCheck {
		notes = append(notes, "self-check")
	}
	if e.Campaign.Simulated() {
		notes = append(notes, "simulated")
	} else if v.Provisional && v.Status != records.Incomplete {
		notes = append(notes, "provisional")
	}
	for _, outcome := range []records.Outcome{records.Waived, records.Unchecked} {
		if count := len(checksWith(v, outcome)); count > 0 {
			notes = append(notes, fmt.Sprintf("%d %s", count, outcome))
		}
	}
	text := string(v.Status)
	if notes != nil {
		text += " (" + strings.Join(notes, "; ") + ")"
	}
	if e.Ruling.Failed() {
		text += ", gate FAILED"
	} else if e.Ruling != nil && e.Ruling.Outcome == records.Pass {
		text += ", gate passed"
	}
	if e.Superseded != nil {
		text = strings.ToUpper(fate(e.Superseded)) + ", was " + text
	}
	return text
}

func fate(s *records.Supersession) string {
	if s.By == "" {
		return "withdrawn"
	}
	return "superseded"
}

// retraction says why a campaign's figures must not be used, or is "".
func retraction(e *records.Entry) string {
	switch s := e.Superseded; {
	case s == nil:
		return ""
	case s.By == "":
		return "Withdrawn: " + s.Why
	default:
		return "Superseded by " + s.By + ": " + s.Why
	}
}

// succession says what a campaign replaces, or is "".
func succession(e *records.Entry) string {
	if len(e.Supersedes) == 0 {
		return ""
	}
	return "Supersedes " + strings.Join(e.Supersedes, ", ") + "."
}

func checksWith(v *records.Verdict, outcomes ...records.Outcome) []records.Check {
	var checks []records.Check
	for _, outcome := range outcomes {
		for _, check := range v.Checks {
			if check.Outcome == outcome {
				checks = append(checks, check)
			}
		}
	}
	return checks
}

// A tone is how a page colours a verdict or a note. The words always say it too.
type tone string

const (
	toneGood  tone = "good"
	toneWarn  tone = "warn"
	toneBad   tone = "bad"
	toneMuted tone = "muted"
)

func toneOf(e *records.Entry) tone {
	switch v := verdictOf(e); {
	case !isSound(e) || e.Ruling.Failed():
		return toneBad
	case v.Provisional || e.Campaign.Simulated() || checksWith(v, records.Waived, records.Unchecked) != nil:
		return toneWarn
	}
	return toneGood
}

// isSound reports whether a campaign is clean and current.
func isSound(e *records.Entry) bool { return e.Status() == records.Clean && e.Superseded == nil }

// A caveat is one line that must stand beside the figures.
type caveat struct {
	Tone tone
	Text string
}

// caveats returns all of a campaign's but its retraction, the gravest first.
func caveats(e *records.Entry) []caveat {
	v := verdictOf(e)
	var all []caveat
	if e.Verdict == nil {
		all = append(all, caveat{toneBad, "The campaign has no verdict: it was killed, or is still running."})
	}
	checks := checksWith(v, records.Fail, records.Waived, records.Unchecked)
	if e.Ruling != nil {
		checks = append(checks, e.Ruling.Checks...)
	}
	for _, check := range checks {
		shade := cmp.Or(map[records.Outcome]tone{records.Fail: toneBad, records.Pass: toneGood}[check.Outcome], toneWarn)
		all = append(all, caveat{shade, fmt.Sprintf("%s %s: %s", strings.ToUpper(string(check.Outcome)), subject(check), detailOf(check))})
	}
	if r := e.Ruling; r != nil && r.Against != "" && !r.Paired {
		const unpaired = "The comparison with %s is not paired: whatever else changed between the two campaigns is in its ratios too."
		all = append(all, caveat{toneWarn, strings.Join(append([]string{fmt.Sprintf(unpaired, r.Against)}, r.Notes...), " ")})
	}
	if e.Campaign.Simulated() {
		all = append(all, caveat{toneWarn, "The device was simulated: tokens and replays count, but there is no verdict on speed."})
	} else if v.Provisional && v.Status != records.Incomplete {
		all = append(all, caveat{toneWarn, "Provisional: with fewer than 6 triples, neither the order nor the intervals can be relied on."})
	}
	for _, warning := range v.Warnings {
		all = append(all, caveat{toneWarn, "Warning: " + warning})
	}
	return all
}

// demandedMatch is how a check of tokens ends in an older record, where it reads as if the tokens had matched.
var demandedMatch = regexp.MustCompile(` \(match: (identical|near-tie)\)`)

func detailOf(check records.Check) string {
	return demandedMatch.ReplaceAllStringFunc(check.Detail, func(found string) string {
		if strings.Contains(found, string(records.MatchNearTie)) {
			return ", where the arms may part only at near-ties"
		}
		return ", where the arms must not differ at all"
	})
}

func subject(check records.Check) string {
	switch {
	case check.Baseline != "":
		return fmt.Sprintf("%s, %s against %s", check.Gate, check.Arm, check.Baseline)
	case check.Arm != "":
		return fmt.Sprintf("%s, %s", check.Gate, check.Arm)
	}
	return string(check.Gate)
}

// againstFirst returns nil for the first arm itself.
func againstFirst(e *records.Entry, arm string) *records.Comparison {
	v := verdictOf(e)
	for i, c := range v.Comparisons {
		if len(v.Arms) > 0 && c.Arm == arm && c.Baseline == v.Arms[0].Name {
			return &v.Comparisons[i]
		}
	}
	return nil
}
