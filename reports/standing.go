package reports

import (
	"fmt"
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

// mark is the one word for why a campaign's speed must not be used, or is "".
func mark(e *records.Entry) string {
	switch {
	case e.Superseded != nil:
		return strings.ToUpper(fate(e.Superseded))
	case e.Status() != records.Clean:
		return strings.ToUpper(string(e.Status()))
	case e.Campaign.Simulated():
		return "SIMULATED"
	case checksOf(e, records.GateSpeed, records.Unchecked) != nil:
		return "UNCHECKED"
	case e.Campaign.SelfCheck:
		return "SELF-CHECK"
	}
	return ""
}

// speedVerdict never calls an arm faster in a campaign whose figures must not be used.
func speedVerdict(e *records.Entry, c records.Comparison) string {
	if !isSound(e) && c.Ratio != nil {
		return "not to be used"
	}
	return string(c.Speed)
}

// tally sums up several campaigns, such as "3 campaigns: 2 clean, 1 failed".
func tally(entries []*records.Entry) string {
	counts := map[string]int{}
	for _, e := range entries {
		switch {
		case e.Superseded != nil:
			counts[fate(e.Superseded)]++
		case e.Status() == records.Clean && e.Ruling.Failed():
			counts["failed the gate"]++
		default:
			counts[string(e.Status())]++
		}
	}
	var parts []string
	for _, kind := range []string{"clean", "failed", "failed the gate", "incomplete", "superseded", "withdrawn"} {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
	}
	return strings.TrimSuffix(plural(len(entries), "campaign")+": "+strings.Join(parts, ", "), ": ")
}
