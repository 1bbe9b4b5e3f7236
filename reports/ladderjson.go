package reports

import (
	"io"

	"github.com/capbench/capbench/records"
)

// LadderJSON writes a ladder with a [Summary] of each cell's campaign.
func LadderJSON(w io.Writer, l *records.Ladder) error {
	type cell struct {
		records.Cell
		Campaign *Summary `json:"campaign"` // nil if none began
	}
	cells := make([]cell, len(l.Cells))
	for i, c := range l.Cells {
		cells[i].Cell = c
		if c.Entry != nil {
			cells[i].Campaign = new(Summarize(c.Entry))
		}
	}
	return writeJSON(w, struct {
		*records.Ladder
		Verdict records.Status `json:"verdict"`
		// WholeVerdict counts the cells that were left out too.
		WholeVerdict records.Status `json:"whole_verdict"`
		Cells        []cell         `json:"cells"`
	}{l, l.Status(), wholeStatus(l), cells}, "  ")
}
