package reports

import (
	"cmp"
	"io"
	"slices"

	"github.com/capbench/capbench/records"
)

// cellTones mute a declared refusal, so that the eye goes to what is new.
var cellTones = map[records.CellStatus]tone{
	records.CellOK: toneGood, records.CellFail: toneBad, records.CellUnsupported: toneMuted, records.CellIncomplete: toneWarn,
}

var ladderTones = map[records.Status]tone{records.Clean: toneGood, records.Failed: toneBad, records.Incomplete: toneWarn}

// LadderHTML writes a ladder as one page that works offline.
func LadderHTML(w io.Writer, l *records.Ladder) error {
	view := viewLadder(l, addresses{})
	return page{Title: ladderHeading(l), Charts: view.Charts != nil}.write(w, "ladder", view)
}

type ladderView struct {
	Title, Standing, Tally, Stamp, Part, Legend string

	Tone      tone
	Places    []string
	Rows      []ladderRowView
	Notes     []ladderNoteView
	Charts    []*chart // of a sweep
	Campaigns *Table
}

type ladderRowView struct {
	Model string
	Cells []cellView
}

// A cellView without a status is a cell that was not picked.
type cellView struct {
	Place, Status, Figure, Address string
	Tone                           tone
}

type ladderNoteView struct {
	ladderNote
	Anchor string
	Tone   tone
	Links  []link // to its cells' campaigns
}

func viewNote(note ladderNote, at addresses) ladderNoteView {
	view := ladderNoteView{ladderNote: note, Anchor: "note-" + fileName(cellName(note.Cells[0])), Tone: cellTones[note.Status]}
	if note.Status == records.CellOK {
		view.Tone = toneWarn
	}
	for _, cell := range note.Cells {
		if cell.Entry != nil && at.campaign(cell.Entry.ID) != "" {
			view.Links = append(view.Links, link{"The campaign of " + cellName(cell), at.campaign(cell.Entry.ID)})
		}
	}
	return view
}

func viewLadder(l *records.Ladder, at addresses) ladderView {
	grid := gridOf(l)
	view := ladderView{
		Title: ladderTitle(l), Standing: ladderStanding(l), Tally: ladderTally(l), Stamp: ladderStamp(l), Part: ladderPart(l), Legend: ladderLegend(l),
		Tone: ladderTones[wholeStatus(l)], Places: grid.Places, Campaigns: ladderCampaigns(l),
	}
	view.Charts = sweepCharts(ladderEntries(l), at)
	noted := map[*records.Cell]string{}
	for _, note := range ladderNotes(l) {
		shown := viewNote(note, at)
		view.Notes = append(view.Notes, shown)
		for _, cell := range note.Cells {
			noted[cell] = "#" + shown.Anchor
		}
	}
	for _, row := range grid.Rows {
		shown := ladderRowView{Model: row.Model}
		for column, cell := range row.Cells {
			if cell == nil {
				shown.Cells = append(shown.Cells, cellView{Place: grid.Places[column]})
				continue
			}
			// A cell leads to what explains it: its campaign's page, its note or its campaign's row.
			address := noted[cell]
			if cell.Entry != nil && (cell.Detail == "" || cell.Status == records.CellOK) {
				address = cmp.Or(at.campaign(cell.Entry.ID), address, "#"+fileName(cell.Entry.ID))
			}
			shown.Cells = append(shown.Cells, cellView{cell.Place(), string(cell.Status), cellFigure(cell), address, cellTones[cell.Status]})
		}
		view.Rows = append(view.Rows, shown)
	}
	begun := slices.DeleteFunc(slices.Clone(l.Cells), func(cell records.Cell) bool { return cell.Entry == nil })
	view.Campaigns.stacks = true
	view.Campaigns.anchors = func(row int) string { return fileName(begun[row].Entry.ID) }
	view.Campaigns.linkRows(func(row int) string { return at.campaign(begun[row].Entry.ID) }, "model", "campaign")
	return view
}
