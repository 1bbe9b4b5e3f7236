package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// List returns a table with a row for each campaign.
func List(entries []*records.Entry) *Table {
	t := &Table{Header: []string{"id", "verdict", "name", "model", "device", "host", "commit", "speed"}}
	for _, e := range entries {
		c := &e.Campaign
		t.Add(e.ID, standing(e), strings.TrimSpace(qualified(c.Name, c.Params.String())), c.Model.Name, c.Device.Name, c.Host.Name, shortCommit(commitOf(e, "")), headlineFigure(e))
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

// overview sets several campaigns in one table: a row for each, with every arm's speed, and the results of the arm in
// its headline.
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

// haveUnlikeArms reports whether campaigns have such different arms that a column for each would be mostly empty.
func haveUnlikeArms(entries []*records.Entry) bool {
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

// sideBySide returns the one table of several campaigns, the campaign of each of its rows, and what a sweep shows.
func sideBySide(entries []*records.Entry) (t *Table, rows []*records.Entry, findings []string) {
	s := sweepOf(entries)
	if s == nil && haveUnlikeArms(entries) {
		return answerTable(entries), entries, nil
	}
	if s == nil {
		return overview(entries), entries, nil
	}
	t, rows = s.table()
	return t, rows, s.findings()
}
