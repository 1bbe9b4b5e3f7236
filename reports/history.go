package reports

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/capbench/capbench/records"
)

// A History is a record sorted into series, each with the steps at which its speed changed. Its methods are the
// reports that show those.
type History struct {
	record   []*records.Entry
	series   []*series // the one with the newest campaign last
	seriesOf map[string]*series
}

// NewHistory takes campaigns oldest first, and does not need their legs. ancestry may be nil: a commit that it does
// not know goes where it was first measured.
func NewHistory(record []*records.Entry, ancestry Ancestry) *History {
	h := &History{record: record, series: seriesOf(record), seriesOf: map[string]*series{}}
	ranks := ranksOf(h.series, ancestry)
	for _, s := range h.series {
		s.sortByCommit(ranks)
		s.findSteps()
		for _, e := range s.Entries {
			h.seriesOf[e.ID] = s
		}
	}
	return h
}

// around returns the series that some campaigns belong to.
func (h *History) around(entries []*records.Entry) (found []*series) {
	seen := map[*series]bool{nil: true}
	for _, e := range entries {
		if s := h.seriesOf[e.ID]; !seen[s] {
			seen[s], found = true, append(found, s)
		}
	}
	return found
}

// stepsIn returns the steps of some series, the newest first.
func stepsIn(all []*series) (found []step) {
	for _, s := range all {
		found = append(found, s.steps...)
	}
	slices.SortStableFunc(found, func(a, b step) int {
		_, ours := a.ends()
		_, theirs := b.ends()
		return cmp.Compare(theirs.ID, ours.ID)
	})
	return found
}

// headline is the tally of some campaigns, with the steps in their series.
func (h *History) headline(entries []*records.Entry) string {
	if count := countSteps(stepsIn(h.around(entries))); count != "" {
		return tally(entries) + "; " + count
	}
	return tally(entries)
}

// mostSteps is how many a report lists, where a page for each series does not list them all.
const mostSteps = 20

// Text is [Text], followed by the steps in those campaigns' series.
func (h *History) Text(w io.Writer, entries []*records.Entry) error {
	if err := Text(w, entries); err != nil {
		return err
	}
	return h.Steps(w, entries)
}

// Steps writes for a terminal only the steps in some campaigns' series, and nothing if there are none.
func (h *History) Steps(w io.Writer, entries []*records.Entry) error {
	found := stepsIn(h.around(entries))
	if found == nil {
		return nil
	}
	blocks := []string{"\nHistory: " + countSteps(found) + "\n"}
	for _, s := range found[:min(len(found), mostSteps)] {
		block := lines(s.heading(), "  In "+s.series.Name()+":")
		for _, remark := range s.remarks() {
			block += lines("  " + remark)
		}
		blocks = append(blocks, block)
	}
	if len(found) > mostSteps {
		blocks = append(blocks, fmt.Sprintf("Left out: %d earlier steps, which --format site shows.\n", len(found)-mostSteps))
	}
	return writeBlocks(w, blocks)
}
