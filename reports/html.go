package reports

import (
	"io"
	"slices"

	"github.com/capbench/capbench/records"
)

// mostSeries is how many histories a page that stands alone ends with.
const mostSeries = 40

// HTML writes one page that works offline, with the campaigns' charts and figures. record has the campaigns whose
// history the page ends with, oldest first. They need no legs, and it may be nil.
func HTML(w io.Writer, entries, record []*records.Entry) error {
	return NewHistory(record, nil).HTML(w, entries)
}

// HTML is [HTML] with this history.
func (h *History) HTML(w io.Writer, entries []*records.Entry) error {
	at := addresses{shown: map[string]bool{}}
	for _, e := range entries {
		at.shown[e.ID] = true
	}
	own := h.around(entries)
	others := slices.DeleteFunc(slices.Clone(h.series), func(s *series) bool { return slices.Contains(own, s) })
	slices.Reverse(others)
	all := slices.Concat(own, others)
	shown := all[:min(len(all), mostSeries)]

	view := reportView{Title: h.headline(entries), SeriesLeftOut: len(all) - len(shown)}
	if len(entries) == 1 {
		view.Title = campaignTitle(entries[0])
	} else {
		found := stepsIn(own[:min(len(own), mostSeries)])
		view.Steps, view.Group = viewSteps(found[:min(len(found), mostSteps)], at), viewGroup(entries, at)
	}
	arms := armNames(entries)
	for _, e := range entries {
		campaign := viewCampaign(painter{Entry: e, arms: arms, at: at})
		campaign.Nested = len(entries) > 1
		if s := h.seriesOf[e.ID]; slices.Contains(shown, s) {
			campaign.Related = append(campaign.Related, s.link(at))
		}
		if campaign.Nested {
			campaign.Related = append(campaign.Related, link{"All campaigns", "#overview"})
		}
		view.Campaigns = append(view.Campaigns, campaign)
	}
	for _, s := range shown {
		view.Series = append(view.Series, s.newest(at).view(arms))
	}
	return page{Title: view.Title, Charts: true}.write(w, "report", view)
}

type reportView struct {
	Title, Subtitle, Lead string
	Steps                 []stepView
	Group                 *groupView // nil for one campaign
	Campaigns             []campaignView
	Series                []seriesView
	SeriesLeftOut         int
}
