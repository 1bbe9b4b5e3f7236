package reports

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/capbench/capbench/records"
)

// List returns a table with a row for each campaign.
func List(entries []*records.Entry) *Table {
	t := &Table{Header: []string{"id", "verdict", "name", "model", "device", "host", "commit", "speed"}}
	for _, e := range entries {
		c := &e.Campaign
		t.Add(e.ID, standing(e), c.Name, c.Model.Name, c.Device.Name, c.Host.Name, shortCommit(commitOf(e, "")), headlineFigure(e))
	}
	t.dropBlank("name", "commit")
	return t
}

// headlineFigure is the ratio that answers whether capture is faster, with its verdict.
func headlineFigure(e *records.Entry) string {
	h := e.Headline()
	if h == nil || h.Ratio == nil {
		return unknown
	}
	return fmt.Sprintf("%.3f, %s (%s)", *h.Ratio, speedVerdict(e, *h), pairName(*h))
}

// speedVerdict never calls an arm faster in a campaign whose figures must not be used.
func speedVerdict(e *records.Entry, c records.Comparison) string {
	if !isSound(e) && c.Ratio != nil {
		return "not to be used"
	}
	return string(c.Speed)
}

// toneVerdicts colours, in a table that has a row for each campaign, the verdicts and whatever else went wrong.
func (t *Table) toneVerdicts(entries []*records.Entry) *Table {
	t.tones = func(row, column int) tone {
		switch heading, cell := t.Header[column], t.Rows[row][column]; {
		case heading == "verdict":
			return toneOf(entries[row])
		case heading == "speed" && cell != unknown && !isSound(entries[row]):
			return toneBad
		case (heading == "replay" || heading == "tokens") && records.Answer(cell) != records.AnswerProven:
			return answerTones[records.Answer(cell)]
		}
		return ""
	}
	return t
}

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// shortCommit marks a checkout that had changes with a plus.
func shortCommit(git *records.Git) string {
	if git == nil {
		return ""
	}
	short := git.Commit[:min(len(git.Commit), 7)]
	if git.Dirty {
		short += "+"
	}
	return short
}

// overview sets several campaigns in one table: a row for each, with every arm's speed, and the results of the arm in its headline.
func overview(entries []*records.Entry) *Table {
	arms, pairs := armNames(entries), []string{}
	for _, e := range entries {
		for _, c := range headlineComparisons(e) {
			if !slices.Contains(pairs, pairName(c)) {
				pairs = append(pairs, pairName(c))
			}
		}
	}
	t := &Table{Header: []string{"campaign", "verdict"}}
	speed := unitColumnOf(entries)
	for _, arm := range arms {
		t.Header = append(t.Header, arm+" "+speed.heading)
	}
	t.Header = slices.Concat(t.Header, pairs, []string{"of limit", "replays a leg", "tokens"})
	last := len(t.Header) - 1
	for column := 2; column < last; column++ {
		t.Right = append(t.Right, column)
	}
	for i, label := range labels(entries) {
		e, row := entries[i], slices.Repeat([]string{unknown}, len(t.Header))
		row[0], row[1] = label, standing(e)
		for _, arm := range verdictOf(e).Arms {
			row[2+slices.Index(arms, arm.Name)] = qualified(speed.cell(e, rate(arm.Speed())), arm.Timing)
			if h := e.Headline(); h == nil || h.Arm == arm.Name {
				row[last-2], row[last-1] = ofLimit(arm), replays(arm)
			}
		}
		var tokens []string
		for _, c := range headlineComparisons(e) {
			ratio, remark := shortRatio(c)
			if !isSound(e) && c.Ratio != nil {
				remark = mark(e)
			}
			row[2+len(arms)+slices.Index(pairs, pairName(c))] = qualified(ratio, remark)
			tokens = append(tokens, string(c.Tokens))
			row[last] = strings.Join(slices.Compact(slices.Clone(tokens)), ", ")
		}
		t.Add(row...)
		if !isSound(e) {
			t.strikeLast()
		}
	}
	t.dropBlank("of limit")
	return t
}

// isMotley reports whether campaigns have such different arms that a column for each would be mostly empty.
func isMotley(entries []*records.Entry) bool {
	most := 3
	for _, e := range entries {
		most = max(most, len(e.Campaign.Arms))
	}
	return len(armNames(entries)) > most+1
}

// answerTable is the overview of such campaigns: only their three answers.
func answerTable(entries []*records.Entry) *Table {
	t := &Table{Header: []string{"campaign", "verdict", "replay", "tokens", "speed"}}
	for i, label := range labels(entries) {
		e := entries[i]
		answers := e.Answers()
		t.Add(label, standing(e), string(answers.Replay), string(answers.Tokens), headlineFigure(e))
	}
	return t
}

// armNames lists the arms of all the campaigns, in the order that they first appear.
func armNames(entries []*records.Entry) (names []string) {
	for _, e := range entries {
		for _, arm := range verdictOf(e).Arms {
			if !slices.Contains(names, arm.Name) {
				names = append(names, arm.Name)
			}
		}
	}
	return names
}

// headlineComparisons returns the headline, with its arm's other comparisons.
func headlineComparisons(e *records.Entry) (found []records.Comparison) {
	h := e.Headline()
	if h == nil {
		return nil
	}
	for _, c := range verdictOf(e).Comparisons {
		if c.Arm == h.Arm && c.Baseline != h.Baseline {
			found = append(found, c)
		}
	}
	return append([]records.Comparison{*h}, found...)
}

// namer chooses the name that has the device only where the campaigns differ in that.
func namer(entries []*records.Entry, plain, withDevice func(*records.Entry) string) func(*records.Entry) string {
	for _, e := range entries {
		if deviceName(e.Campaign.Device) != deviceName(entries[0].Campaign.Device) {
			return withDevice
		}
	}
	return plain
}

// labels names campaigns that are shown together, with as much as it takes to tell them apart.
func labels(entries []*records.Entry) []string {
	all, name := make([]string, len(entries)), namer(entries, title, fullTitle)
	for i, e := range entries {
		all[i] = name(e)
	}
	for _, detail := range []func(*records.Entry) string{tokenCount, func(e *records.Entry) string { return e.ID }} {
		first, differs := map[string]string{}, map[string]bool{}
		for i, e := range entries {
			if other, seen := first[all[i]]; !seen {
				first[all[i]] = detail(e)
			} else if other != detail(e) {
				differs[all[i]] = true
			}
		}
		for i, e := range entries {
			if differs[all[i]] {
				all[i] += ", " + detail(e)
			}
		}
	}
	return all
}

func tokenCount(e *records.Entry) string {
	if w := e.Campaign.TimedWorkload(); w != nil {
		if e.Campaign.Task != records.Generate {
			return describeRepeat(e.Campaign.Task, w)
		}
		return plural(w.MaxTokens, "token")
	}
	return "untimed"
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
