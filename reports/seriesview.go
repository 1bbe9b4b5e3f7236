package reports

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports/internal/steps"
)

// A seriesView is a stretch of a series, as a page shows it.
type seriesView struct {
	*series
	Anchor, Caption, Badge, Failing string
	Tone                            tone
	Steps                           []stepView
	Charts                          []*chart
	Table                           *Table
	Unfolded                        bool // it has the page to itself, on a site
	Pages                           []link
}

type stepView struct {
	Heading string
	Tone    tone
	Remarks []string
	Links   []link
}

func viewSteps(all []step, at addresses) (views []stepView) {
	for _, s := range all {
		before, after := s.ends()
		view := stepView{Heading: s.heading(), Tone: s.tone(), Remarks: s.remarks(), Links: []link{
			{s.series.Name(), at.series(s.series)}, {"the campaign before", at.campaign(before.ID)}, {"the campaign after", at.campaign(after.ID)},
		}}
		views = append(views, view)
	}
	return views
}

// badge says whether a series has steps.
func (s *series) badge() (string, tone) {
	switch {
	case slices.ContainsFunc(s.steps, step.isDrop):
		return countSteps(s.steps), toneBad
	case s.steps != nil:
		return countSteps(s.steps), toneGood
	case len(s.Entries) < steps.Fewest:
		return "too short to find steps", toneMuted
	}
	return "no step found", toneMuted
}

// failing says since when a series' current campaigns have not been clean, or is "" if its last one is.
func (s *series) failing() string {
	var since *records.Entry
	for _, e := range slices.Backward(s.Entries) {
		switch {
		case e.Superseded != nil:
		case !isSound(e):
			since = e
		case since != nil:
			return fmt.Sprintf("Not clean since %s. The last clean campaign was at %s.", place(since), place(e))
		default:
			return ""
		}
	}
	return "None of its campaigns is clean and current."
}

// A stretch is the campaigns of a series from one index up to another.
type stretch struct {
	*series
	from, to int
	at       addresses
}

func (s *series) newest(at addresses) stretch {
	return stretch{s, max(len(s.Entries)-mostPoints, 0), len(s.Entries), at}
}

func (s stretch) entries() []*records.Entry { return s.Entries[s.from:s.to] }

// view takes the arms of the page, and gives the colours after theirs to any others.
func (s stretch) view(pageArms []string) seriesView {
	view := seriesView{series: s.series, Anchor: s.anchor(), Caption: s.caption(), Failing: s.failing(), Table: s.table()}
	view.Badge, view.Tone = s.badge()
	view.Steps = viewSteps(stepsIn([]*series{s.series}), s.at)
	for i := range view.Steps {
		view.Steps[i].Links = view.Steps[i].Links[1:] // the reader is at the series
	}
	if len(s.entries()) < 2 {
		return view
	}
	for _, l := range s.lines {
		if !slices.Contains(pageArms, l.arm) {
			pageArms = append(slices.Clip(pageArms), l.arm)
		}
	}
	view.Charts = []*chart{s.chart("Speed", "In "+unitOf(s.latest())+". Campaigns are not paired with each other, so a change in the machine shows here too.", false, pageArms)}
	if len(s.lines) > 1 {
		view.Charts = append(view.Charts, s.chart("Ratios", "Each is paired within its campaign, so a change in the machine mostly cancels.", true, pageArms))
	}
	return view
}

func (s *series) anchor() string { return "series-" + s.key }

func (s stretch) caption() string {
	count := plural(len(s.Entries), "campaign")
	if len(s.entries()) < len(s.Entries) {
		count = fmt.Sprintf("Numbers %d to %d of %s", s.from+1, s.to, count)
	}
	order := "in the order that their commits were first measured"
	if s.byAncestry {
		order = "in the order of their commits' ancestry"
	}
	c := &s.latest().Campaign
	if c.Model.Seeded {
		order += ". The weights are seeded, not trained"
	}
	return fmt.Sprintf("%s of %s, %s. Noise alone shows a step in under %g%% of histories.", count, describeWork(c.Task, c.TimedWorkload()), order, 100*falseAlarms)
}

// table has the newest campaign first.
func (s stretch) table() *Table {
	entries := slices.Clone(s.entries())
	slices.Reverse(entries)
	t := overview(entries)
	t.Header = append(t.Header, "campaign")
	t.Header[0] = "commit"
	for i, e := range entries {
		t.Rows[i] = append(t.Rows[i], e.ID)
		t.Rows[i][0] = place(e)
	}
	t.anchors = func(row int) string { return "row-" + fileName(entries[row].ID) }
	t.stacks = true
	return t.toneVerdicts(entries).linkRows(func(row int) string { return s.at.campaign(entries[row].ID) }, "commit", "campaign")
}

func (s *series) link(at addresses) link {
	return link{qualified("History", countSteps(s.steps)), at.series(s)}
}
