package reports

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"github.com/go-echarts/go-echarts/v2/charts"
	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports/internal/steps"
)

// mostPoints is how many campaigns a chart or a list has, so that a page opens quickly however long the record grows.
const mostPoints = 200

var (
	failedLook    = legendItem{"failed or incomplete", "bad", "M2 0L5 3L8 0L10 2L7 5L10 8L8 10L5 7L2 10L0 8L3 5L0 2Z"}
	retractedLook = legendItem{"superseded or withdrawn", "void", "M0 5A5 5 0 1 1 10 5A5 5 0 1 1 0 5ZM2 5A3 3 0 1 0 8 5A3 3 0 1 0 2 5Z"}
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
	Anchor, Heading string
	Tone            tone
	Remarks         []string
	Links           []link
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

// place is a campaign's label on the axis.
func place(e *records.Entry) string {
	return cmp.Or(shortCommit(commitOf(e, "")), e.Campaign.Started.UTC().Format("Jan 2 15:04"))
}

func (s stretch) chart(title, caption string, ofRatios bool, pageArms []string) *chart {
	var places []string
	for _, e := range s.entries() {
		places = append(places, Printable(place(e)))
	}
	c := &chart{Title: title, Caption: caption, Height: 250}
	c.plot = newPlot(opts.XAxis{Type: "category", Data: places}, opts.YAxis{Type: "value", Scale: opts.Bool(ofRatios)})
	shown := slices.DeleteFunc(slices.Clone(s.lines), func(l line) bool { return (l.baseline != "") != ofRatios })
	size := min(10, max(5, 400/len(places)))
	for _, l := range shown {
		look, points := armLegend(slices.Index(pageArms, l.arm), l.name()), s.points([]line{l}, isSound)
		c.addLine(opts.LineStyle{Color: look.Colour, Width: 2}, points, s.bands(l)...)
		c.addPoints(look, size, points)
		c.Legend = append(c.Legend, look)
	}
	for _, look := range []legendItem{failedLook, retractedLook} {
		points := s.points(shown, func(e *records.Entry) bool { return !isSound(e) && (e.Superseded != nil) == (look == retractedLook) })
		if points != nil {
			c.addPoints(look, size+2, points)
			c.Legend = append(c.Legend, look)
		}
	}
	return c
}

// bands shades the places at which a line has a step.
func (s stretch) bands(l line) (shading []charts.SeriesOpts) {
	for _, found := range s.steps {
		moved := slices.ContainsFunc(found.moves, func(m move) bool { return m.line == l })
		if moved && found.after > s.from && found.before < s.to-1 {
			style := &opts.ItemStyle{Color: string(found.tone()), Opacity: opts.Float(0.18)}
			shading = append(shading, charts.WithMarkAreaData([]opts.MarkAreaData{
				{XAxis: max(found.before, s.from) - s.from, MarkAreaStyle: opts.MarkAreaStyle{ItemStyle: style}}, {XAxis: min(found.after, s.to-1) - s.from},
			}))
		}
	}
	return shading
}

func (s stretch) points(shown []line, picks func(*records.Entry) bool) (points []opts.ScatterData) {
	for i, e := range s.entries() {
		for _, l := range shown {
			if value := l.value(e); value != nil && picks(e) {
				tip := []string{l.name() + ": " + l.format(*value), standing(e), retraction(e), commitTip(e, l.arm), e.ID}
				points = append(points, linked(point(i, *value, tip...), cmp.Or(s.at.campaign(e.ID), "#row-"+fileName(e.ID))))
			}
		}
	}
	return points
}

func commitTip(e *records.Entry, arm string) string {
	if commit := shortCommit(commitOf(e, arm)); commit != "" {
		return "commit " + commit
	}
	return ""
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

// A seriesCard stands for a series in a list.
type seriesCard struct {
	*series
	Address, Badge, Summary, Failing string
	Tone                             tone
	Sketch                           template.HTML
}

func (s *series) card(at addresses) seriesCard {
	card := seriesCard{series: s, Address: at.series(s), Failing: s.failing(), Summary: plural(len(s.Entries), "campaign")}
	card.Badge, card.Tone = s.badge()
	if arms := s.latest().Campaign.Arms; len(arms) > 0 {
		l := line{arm: arms[len(arms)-1].Name}
		var values []float64
		for _, e := range s.Entries {
			if value := l.value(e); value != nil && isSound(e) {
				values = append(values, *value)
			}
		}
		if values != nil {
			card.Summary += fmt.Sprintf("; %s last ran clean at %s", l.arm, l.format(values[len(values)-1]))
		}
		card.Sketch = sketch(values)
	}
	return card
}

// sketch draws values from zero as a small line, which needs no script.
func sketch(values []float64) template.HTML {
	if len(values) < 2 || slices.Max(values) <= 0 {
		return ""
	}
	var path strings.Builder
	top, count := slices.Max(values), min(len(values), mostPoints)
	for i := range count {
		value := values[i*(len(values)-1)/(count-1)]
		fmt.Fprintf(&path, "%.1f,%.1f ", 200*float64(i)/float64(count-1), 40-38*value/top)
	}
	return template.HTML(`<svg class="sketch" viewBox="0 0 200 40" preserveAspectRatio="none" aria-hidden="true"><polyline points="` + path.String() + `"/></svg>`)
}
