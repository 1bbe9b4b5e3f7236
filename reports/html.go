package reports

import (
	"cmp"
	"html/template"
	"io"
	"strconv"
	"strings"

	"github.com/capbench/capbench/records"
)

// HTML writes one page that works offline, with the campaigns' charts and figures. record has the campaigns whose
// history the page ends with, oldest first. They need no legs, and it may be nil.
func HTML(w io.Writer, entries, record []*records.Entry) error {
	view := reportView{Title: tally(entries)}
	if len(entries) == 1 {
		view.Title = standing(entries[0]) + " · " + fullTitle(entries[0])
	} else {
		view.Overview = overview(entries)
	}
	arms := armNames(entries)
	for _, e := range entries {
		view.Campaigns = append(view.Campaigns, viewCampaign(painter{e, arms}))
	}
	all := histories(record, entries)
	for _, h := range all[:min(len(all), mostHistories)] {
		view.Histories = append(view.Histories, h.view(arms))
	}
	view.HistoriesLeftOut = len(all) - len(view.Histories)

	var body strings.Builder
	if err := templates().ExecuteTemplate(&body, "report", view); err != nil {
		return err
	}
	return writePage(w, page{Title: view.Title, Body: template.HTML(body.String()), Charts: true})
}

type reportView struct {
	Title            string
	Overview         *Table // nil for one campaign
	Campaigns        []campaignView
	Histories        []historyView
	HistoriesLeftOut int
}

type campaignView struct {
	ID, Title, Subtitle, Standing, Succession string

	Tone      tone
	Retracted bool
	Answers   []answer
	Notices   []caveat

	Speeds, Ratios, Drift, Parted *chart

	Figures                  []*Table
	Legs                     *Table
	Details, Sayings, Recipe []fact
	Partings                 []parting
	Arms, Repeat             string
}

func viewCampaign(p painter) campaignView {
	e := p.Entry
	return campaignView{
		ID: e.ID, Title: title(e), Subtitle: subtitle(e), Standing: standing(e), Answers: answerLines(e), Succession: succession(e),
		Tone: toneOf(e), Retracted: e.Superseded != nil, Notices: notices(e),
		Speeds: p.speeds(), Ratios: p.ratios(), Drift: p.drift(), Parted: p.partings(),
		Figures: figures(e), Legs: legTable(e), Details: details(e), Sayings: sayings(e), Recipe: recipe(e), Partings: partings(e),
		Arms: lines(armLines(&e.Campaign)...), Repeat: lines(repeatLines(&e.Campaign)...),
	}
}

// legTable has every leg in run order, timed or not.
func legTable(e *records.Entry) *Table {
	speeds := map[int]*float64{}
	for _, arm := range verdictOf(e).Arms {
		for _, leg := range arm.Legs {
			speeds[leg.Leg] = &leg.TokensPerSecond
		}
	}
	t := &Table{Header: []string{"leg", "triple", "arm", "tok/s", "MHz", "°C", "spoiled by", "raw log"}, Right: []int{0, 1, 3, 4, 5}}
	for i := range e.Legs {
		leg, triple := &e.Legs[i], unknown
		if leg.Triple > 0 {
			triple = strconv.Itoa(leg.Triple)
		}
		conditions := cmp.Or(leg.Conditions, &records.Conditions{})
		after := cmp.Or(conditions.Device, conditions.CPU, &records.Sensors{}).After
		t.Add(strconv.Itoa(leg.Number), triple, leg.Arm, rate(speeds[leg.Number]), formatted("%.0f", after.ClockMHz), formatted("%.0f", after.Celsius), leg.Error, leg.Log)
	}
	t.dropBlank("triple", "tok/s", "MHz", "°C", "spoiled by")
	return t
}
