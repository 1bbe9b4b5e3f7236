package reports

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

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
	if lost := slices.Sorted(maps.Keys(unwritten)); lost != nil {
		return fmt.Errorf("campaign %s is no longer in the record in %s", lost[0], dir)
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
