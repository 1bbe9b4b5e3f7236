package reports

import (
	"cmp"
	"context"
	"fmt"
	"html/template"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/capbench/capbench/records"
)

// A site is a folder of pages that is being written.
type site struct {
	*History
	folder *folder

	listed    map[string]*records.Entry // by the campaign's id, as are the next two
	places    map[string]int            // in its series
	ladderOf  map[string]*records.Ladder
	campaigns []*records.Entry   // oldest first, with their ladders' rulings
	groups    [][]*records.Entry // the campaigns that one run started together, oldest first
	ladders   []*records.Ladder
}

// Site writes a static site of the history's campaigns into the folder out: an index, a page for each campaign,
// sweep, ladder and series, and the raw logs. dir is their record, from which it reads one campaign's legs at a time.
//
// The site works from a file, from any path of a server and offline. Writing it again brings it up to date. It
// refuses, as bad input, a folder whose index.html is not capbench's.
func (h *History) Site(ctx context.Context, out, dir string) error {
	folder, err := openFolder(out, dir)
	if err != nil {
		return err
	}
	defer folder.record.Close()
	s := &site{
		History: h, folder: folder, listed: map[string]*records.Entry{}, places: map[string]int{}, ladderOf: map[string]*records.Ladder{},
	}
	s.gather(dir)
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0) + 1)
	for _, one := range h.series {
		work.Go(func() error { return s.writeSeries(one) })
	}
	for _, group := range s.groups {
		work.Go(func() error { return s.writeGroup(group) })
	}
	for _, ladder := range s.ladders {
		work.Go(func() error { return s.writeLadder(ladder) })
	}
	unwritten := maps.Clone(s.listed)
	_, err = records.EachOutline(dir, func(whole *records.Entry) error {
		if listed := unwritten[whole.ID]; listed != nil {
			delete(unwritten, whole.ID)
			whole.Verdict, whole.Superseded, whole.Supersedes, whole.Ruling = listed.Verdict, listed.Superseded, listed.Supersedes, listed.Ruling
			work.Go(func() error { return s.writeCampaign(whole) })
		}
		return context.Cause(ctx)
	})
	if err := cmp.Or(work.Wait(), err); err != nil {
		return err
	}
	for id := range unwritten {
		return fmt.Errorf("campaign %s is no longer in the record in %s", id, dir)
	}
	// The index comes last, so that it never leads to a page that is not there yet.
	if err := cmp.Or(folder.writeAssets(), s.writeIndex()); err != nil {
		return err
	}
	return folder.removeOldPages()
}

func (s *site) gather(dir string) {
	groupAt := map[string]int{}
	for _, e := range s.record {
		s.listed[e.ID] = e
		if c := e.Campaign.Case; c != nil {
			if _, known := groupAt[c.Series]; !known {
				groupAt[c.Series], s.groups = len(s.groups), append(s.groups, nil)
			}
			s.groups[groupAt[c.Series]] = append(s.groups[groupAt[c.Series]], e)
		}
	}
	for _, one := range s.series {
		for i, e := range one.Entries {
			s.places[e.ID] = i
		}
	}
	s.ladders = records.Ladders(dir, s.record)
	for _, ladder := range s.ladders {
		for _, cell := range ladder.Cells {
			if cell.Entry == nil {
				continue
			}
			s.ladderOf[cell.Entry.ID] = ladder
			// A cell that missed the ladder's threshold must not read as plainly clean in the index.
			if s.listed[cell.Entry.ID].Ruling == nil {
				s.listed[cell.Entry.ID] = cell.Entry
			}
		}
	}
	for _, e := range s.record {
		s.campaigns = append(s.campaigns, s.listed[e.ID])
	}
}

// inner is for every page but the index.
func (s *site) inner() addresses { return addresses{site: s, root: "../"} }

func (s *site) write(path string, p page, name string, view any) error {
	p.at = addresses{site: s}
	if strings.Contains(path, "/") {
		p.at, p.Trail = s.inner(), append([]link{{"All results", "../index.html"}}, p.Trail...)
	}
	var text strings.Builder
	if err := p.write(&text, name, view); err != nil {
		return err
	}
	return s.folder.write(path, text.String())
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
	first := group[0]
	kind := "Cases"
	if len(first.Campaign.Params) > 0 {
		kind = "Sweep"
	}
	return fmt.Sprintf("%s of %s, %s", kind, cmp.Or(first.Campaign.Name, first.Campaign.Model.Name, "an engine"), date(first.Campaign.Started))
}

func (s *site) writeGroup(group []*records.Entry) error {
	view := reportView{Title: groupTitle(group), Lead: tally(group), Group: viewGroup(group, s.inner())}
	return s.write(groupPath(group[0].Campaign.Case.Series), page{Title: view.Title, Charts: view.Group.Charts != nil}, "report", view)
}

func (s *site) writeLadder(l *records.Ladder) error {
	view := viewLadder(l, s.inner())
	return s.write(ladderPath(l.Name), page{Title: ladderHeading(l), Charts: view.Charts != nil}, "ladder", view)
}

// A part is the items of a long list from one index up to another. Parts are counted from the oldest item, so that
// each keeps its address as the list grows.
type part struct{ from, to int }

// partsOf returns nil for a list that needs no parts.
func partsOf(count, most int) (parts []part) {
	for from := 0; from < count && count > most; from += mostPoints {
		parts = append(parts, part{from, min(from+mostPoints, count)})
	}
	return parts
}

func (p part) String() string { return fmt.Sprintf("%d to %d", p.from+1, p.to) }

func (p part) suffix() string { return fmt.Sprintf("-from-%d", p.from+1) }

// newestFirst returns a part of a list that is oldest first.
func newestFirst[T any](all []T, p part) []T {
	items := slices.Clone(all[p.from:p.to])
	slices.Reverse(items)
	return items
}

func render(name string, view any) (template.HTML, error) {
	var out strings.Builder
	err := templates().ExecuteTemplate(&out, name, view)
	return template.HTML(out.String()), err
}
