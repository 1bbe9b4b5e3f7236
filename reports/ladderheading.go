package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

func ladderHeading(l *records.Ladder) string { return ladderTitle(l) + ": " + ladderStanding(l) }

func ladderTitle(l *records.Ladder) string {
	if len(l.LeftOut) > 0 {
		return "Part of ladder " + l.Name
	}
	return "Ladder " + l.Name
}

func wholeStatus(l *records.Ladder) records.Status { return l.Whole().Status() }

// ladderStanding never lets a part's verdict stand for the whole ladder's.
func ladderStanding(l *records.Ladder) string {
	if whole := wholeStatus(l); whole != l.Status() {
		return fmt.Sprintf("%s in this part, but %s as a whole", l.Status(), whole)
	}
	return string(l.Status())
}

// ladderPart says what became of the cells that are not shown, or is "".
func ladderPart(l *records.Ladder) string {
	if len(l.LeftOut) == 0 {
		return ""
	}
	return fmt.Sprintf("This is %d of the ladder's %d cells. The record has the others as: %s.",
		len(l.Cells), len(l.Cells)+len(l.LeftOut), countCells(&records.Ladder{Cells: l.LeftOut}))
}

// ladderStamp says when the grid was made, and of which commits its campaigns are.
func ladderStamp(l *records.Ladder) string {
	var parts, commits []string
	var oldest *records.Campaign
	for _, cell := range l.Cells {
		if e := cell.Entry; e != nil {
			if commit := shortCommit(commitOf(e, "")); commit != "" && !slices.Contains(commits, commit) {
				commits = append(commits, commit)
			}
			if cell.Earlier && (oldest == nil || e.Campaign.Started.Before(oldest.Started)) {
				oldest = &e.Campaign
			}
		}
	}
	if !l.Time.IsZero() {
		parts = append(parts, "As of "+date(l.Time))
	}
	if l.Git != nil {
		parts = append(parts, "run from commit "+shortCommit(l.Git))
	}
	if commits != nil && !slices.Equal(commits, []string{shortCommit(l.Git)}) {
		parts = append(parts, "with campaigns at "+strings.Join(commits, ", "))
	}
	if oldest != nil && parts != nil {
		parts = append(parts, "the oldest result from "+date(oldest.Started))
	}
	return strings.Join(parts, "; ")
}

// countCells counts them by status, as in "3 OK, 1 FAIL".
func countCells(l *records.Ladder) string {
	var counts []string
	for _, status := range []records.CellStatus{records.CellOK, records.CellFail, records.CellUnsupported, records.CellIncomplete} {
		if count := l.Count(status); count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, status))
		}
	}
	return strings.Join(counts, ", ")
}

func ladderTally(l *records.Ladder) string {
	tally, earlier := countCells(l), 0
	for _, cell := range l.Cells {
		if cell.Earlier {
			earlier++
		}
	}
	if earlier > 0 {
		tally += fmt.Sprintf("; %d from an earlier run", earlier)
	}
	return tally
}
