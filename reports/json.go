package reports

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/capbench/capbench/records"
)

// JSON writes a list with each campaign's [Summary], its recipe and the names of its raw logs.
func JSON(w io.Writer, entries []*records.Entry) error {
	type report struct {
		Summary
		Campaign *records.Campaign `json:"campaign"`
		Logs     []string          `json:"logs"`
	}
	all := []report{}
	for _, e := range entries {
		all = append(all, report{Summarize(e), &e.Campaign, logNames(e)})
	}
	return writeJSON(w, all, "  ")
}

func writeJSON(w io.Writer, value any, indent string) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	return encoder.Encode(value)
}

func compactJSON(value any) string {
	var text strings.Builder
	_ = writeJSON(&text, value, "") // it came from a record's JSON
	return strings.TrimSpace(text.String())
}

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
