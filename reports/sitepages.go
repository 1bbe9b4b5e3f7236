package reports

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// inner is for every page but the index.
func (s *site) inner() addresses { return addresses{site: s, root: "../"} }

func (s *site) write(path string, p page, name string, view any) error {
	p.at = addresses{site: s}
	if strings.Contains(path, "/") {
		p.at, p.Trail = s.inner(), append([]link{{"All results", "../index.html"}}, p.Trail...)
	}
	text := bytes.NewBuffer(make([]byte, 0, pageBytes))
	if err := p.write(text, name, view); err != nil {
		return err
	}
	return s.folder.write(path, text.Bytes())
}

func (s *site) writeCampaign(e *records.Entry) error {
	logs, err := s.folder.addLogs(e.Legs)
	if err != nil {
		return err
	}
	at := s.inner()
	view := viewCampaign(painter{Entry: e, arms: armNames([]*records.Entry{e}), at: at, logs: logs})
	view.Unfolded = true
	if one := s.seriesOf[e.ID]; one != nil {
		view.Related = append(view.Related, one.link(at))
		if before := s.places[e.ID] - 1; before >= 0 {
			view.Related = append(view.Related, link{"Before it: " + place(one.Entries[before]), at.campaign(one.Entries[before].ID)})
		}
		if after := s.places[e.ID] + 1; after < len(one.Entries) {
			view.Related = append(view.Related, link{"After it: " + place(one.Entries[after]), at.campaign(one.Entries[after].ID)})
		}
	}
	p := page{Title: campaignTitle(e), Charts: len(view.Charts) > 0 || view.Parted != nil}
	if c := e.Campaign.Case; c != nil {
		p.Trail = append(p.Trail, link{"Its " + groupKind(e), at.root + groupPath(c.Series)})
	}
	if ladder := s.ladderOf[e.ID]; ladder != nil {
		p.Trail = append(p.Trail, link{"Ladder " + ladder.Name, at.root + ladderPath(ladder.Name)})
	}
	return s.write(campaignPath(e.ID), p, "campaign", view)
}

// writeSeries gives a long series a page for each stretch, besides the one for its newest campaigns.
func (s *site) writeSeries(one *series) error {
	at := s.inner()
	stretches, pages := map[string]stretch{seriesPath(one, ""): one.newest(at)}, []link(nil)
	for _, part := range partsOf(len(one.Entries), mostPoints) {
		path := seriesPath(one, part.suffix())
		stretches[path], pages = stretch{one, part.from, part.to, at}, append(pages, link{part.String(), at.root + path})
	}
	for path, shown := range stretches {
		view := shown.view(nil)
		view.Pages, view.Unfolded = pages, true
		if err := s.write(path, page{Title: "History of " + one.Name(), Charts: view.Charts != nil}, "series", view); err != nil {
			return err
		}
	}
	return nil
}

func groupKind(e *records.Entry) string {
	if len(e.Campaign.Params) > 0 {
		return "sweep"
	}
	return "run"
}

func groupTitle(group []*records.Entry) string {
	var names []string
	for _, e := range group {
		names = append(names, cmp.Or(e.Campaign.Name, e.Campaign.Model.Name, "an engine"))
	}
	title := capitalised(groupKind(group[0])) + " of " + clip(strings.Join(distinct(names), ", "), 80)
	if keys := paramKeys(group); keys != nil {
		title += " by " + strings.Join(keys, " and ")
	}
	return title
}

// groupSubtitle says where and when the campaigns ran.
func groupSubtitle(group []*records.Entry) string {
	var devices, commits []string
	for _, e := range group {
		devices, commits = append(devices, deviceName(e.Campaign.Device)), append(commits, commitTip(e, ""))
	}
	return strings.Join(distinct(slices.Concat(devices, commits, []string{date(group[0].Campaign.Started)})), " · ")
}

func (s *site) writeGroup(group []*records.Entry) error {
	view := reportView{Title: groupTitle(group), Subtitle: groupSubtitle(group), Lead: tally(group), Group: viewGroup(group, s.inner())}
	return s.write(groupPath(group[0].Campaign.Case.Series), page{Title: view.Title, Charts: view.Group.Charts != nil}, "report", view)
}

func (s *site) writeLadder(l *records.Ladder) error {
	view := viewLadder(l, s.inner())
	return s.write(ladderPath(l.Name), page{Title: ladderHeading(l), Charts: view.Charts != nil}, "ladder", view)
}
