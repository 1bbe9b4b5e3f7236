package reports

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/capbench/capbench/records"
)

// A campaignView is one campaign, as a page shows it.
type campaignView struct {
	Anchor, Title, Subtitle, Standing, Retraction string

	Tone         tone
	Nested       bool // the page has others
	Unfolded     bool // it has the page to itself, on a site
	TokensFailed bool
	Answers      []answer
	Notices      []caveat
	Related      []link

	Crashes  []crashView
	Partings []parting
	Parted   *chart
	Charts   []*chart

	FiguresTitle             string
	Figures                  []*Table
	Legs                     *Table
	Details, Sayings, Recipe []fact
	Arms, Repeat             string

	painter painter
}

type crashView struct {
	crash
	Anchor string
	Links  []link
}

// ID returns the id of one of the view's sections.
func (v campaignView) ID(section string) string { return v.painter.at.section(v.painter.ID, section) }

func viewCampaign(p painter) campaignView {
	e := p.Entry
	view := campaignView{
		Anchor: fileName(e.ID), Title: shownTitle(e), Subtitle: subtitle(e), Standing: standing(e),
		Tone: toneOf(e), Retraction: retraction(e), TokensFailed: e.Answers().Tokens == records.AnswerFailed,
		Answers: opening(e), Notices: caveats(e), Related: p.relatives(),
		Partings: partings(e), Parted: p.partings(),
		Charts:       slices.DeleteFunc([]*chart{p.speeds(), p.ratios(), p.tokenTime(), p.drift()}, func(c *chart) bool { return c == nil }),
		FiguresTitle: p.titled("Figures"), Figures: figures(e), Legs: p.legTable(),
		Details: details(e), Sayings: sayings(e), Recipe: recipe(e),
		Arms: lines(armLines(&e.Campaign)...), Repeat: lines(repeatLines(&e.Campaign)...),
		painter: p,
	}
	for _, c := range crashes(e) {
		view.Crashes = append(view.Crashes, crashView{c, view.ID("end-of-" + legSection(c.leg.Number)), []link{{c.leg.Log, p.logAddress(c.leg)}}})
	}
	for _, t := range view.Figures {
		t.addresses = func(row, column int) string { return p.addressOf(t.Rows[row][column], column) }
	}
	return view
}

// addressOf leads from a cell of the figures to what it names: an arm, another campaign, or else the legs behind the row.
func (p painter) addressOf(cell string, column int) string {
	switch {
	case slices.ContainsFunc(p.Campaign.Arms, func(arm records.Arm) bool { return arm.Name == cell }):
		return p.section("arms")
	case column == 0 && len(p.Legs) > 0:
		return p.section("legs")
	}
	return p.at.campaign(cell)
}

func (p painter) section(name string) string { return "#" + p.at.section(p.ID, name) }

func legSection(number int) string { return "leg-" + strconv.Itoa(number) }

// logAddress is "" on a page that stands alone, and for a log that the record has lost.
func (p painter) logAddress(leg *records.Leg) string {
	if p.logs[leg.Log] {
		return p.at.log(leg.Log)
	}
	return ""
}

// relatives returns the campaigns that this one replaces, is replaced by or was set against.
func (p painter) relatives() (found []link) {
	add := func(relation, id string) {
		if id != "" {
			found = append(found, link{relation + " " + id, p.at.campaign(id)})
		}
	}
	add("Superseded by", cmp.Or(p.Superseded, &records.Supersession{}).By)
	for _, id := range p.Supersedes {
		add("Supersedes", id)
	}
	add("Set against", cmp.Or(p.Ruling, &records.Ruling{}).Against)
	return found
}

// legTable has every leg in run order, timed or not.
func (p painter) legTable() *Table {
	speeds := map[int]*float64{}
	for _, arm := range verdictOf(p.Entry).Arms {
		for _, leg := range arm.Legs {
			speeds[leg.Leg] = new(leg.Speed())
		}
	}
	t := &Table{Header: []string{"leg", "triple", "arm", unitOf(p.Entry), "MHz", "°C", "spoiled by", "raw log"}, Right: []int{0, 1, 3, 4, 5}}
	for i := range p.Legs {
		leg, triple := &p.Legs[i], unknown
		if leg.Triple > 0 {
			triple = strconv.Itoa(leg.Triple)
		}
		conditions := cmp.Or(leg.Conditions, &records.Conditions{})
		after := cmp.Or(conditions.Device, conditions.CPU, &records.Sensors{}).After
		t.Add(strconv.Itoa(leg.Number), triple, leg.Arm, rate(speeds[leg.Number]), formatted("%.0f", after.ClockMHz), formatted("%.0f", after.Celsius), leg.Error, leg.Log)
	}
	t.dropBlank("triple", unitOf(p.Entry), "MHz", "°C", "spoiled by")
	t.anchors = func(row int) string { return p.at.section(p.ID, legSection(p.Legs[row].Number)) }
	return t.linkRows(func(row int) string { return p.logAddress(&p.Legs[row]) }, "leg", "raw log")
}
