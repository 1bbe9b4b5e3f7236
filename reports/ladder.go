package reports

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/capbench/capbench/records"
)

// A ladderGrid is a ladder's cells by row and column. A cell that was not picked is nil.
type ladderGrid struct {
	Places []string
	Rows   []ladderRow
}

type ladderRow struct {
	Model string
	Cells []*records.Cell
}

func gridOf(l *records.Ladder) (g ladderGrid) {
	columns, rows := map[string]int{}, map[string]int{}
	for _, cell := range l.Cells {
		if _, known := columns[cell.Place()]; !known {
			columns[cell.Place()], g.Places = len(g.Places), append(g.Places, cell.Place())
		}
	}
	for i, cell := range l.Cells {
		if _, known := rows[cell.Model]; !known {
			rows[cell.Model], g.Rows = len(g.Rows), append(g.Rows, ladderRow{cell.Model, make([]*records.Cell, len(g.Places))})
		}
		g.Rows[rows[cell.Model]].Cells[columns[cell.Place()]] = &l.Cells[i]
	}
	return g
}

func (g ladderGrid) table() *Table {
	t := &Table{Header: append([]string{"model"}, g.Places...)}
	for _, row := range g.Rows {
		texts := []string{row.Model}
		for _, cell := range row.Cells {
			if cell == nil {
				texts = append(texts, unknown)
			} else {
				texts = append(texts, strings.TrimSpace(string(cell.Status)+" "+cellFigure(cell)))
			}
		}
		t.Add(texts...)
	}
	return t
}

// cellFigure is what stands beside OK: the headline ratio, with all that qualifies the verdict. No other cell gets a
// ratio, which would be read as a result.
func cellFigure(cell *records.Cell) string {
	if cell.Status != records.CellOK || cell.Entry == nil {
		return ""
	}
	figure := ""
	if h := cell.Entry.Headline(); h != nil && h.Ratio != nil && h.Speed != records.NotJudged {
		ratio, _ := shortRatio(*h)
		figure = ratio + "× " + string(h.Speed)
	}
	if _, notes, qualified := strings.Cut(standing(cell.Entry), " ("); qualified {
		figure += " (" + notes
	}
	return strings.TrimSpace(figure)
}

// ladderEntries returns the campaigns of the cells in which one began.
func ladderEntries(l *records.Ladder) (entries []*records.Entry) {
	for _, cell := range l.Cells {
		if cell.Entry != nil {
			entries = append(entries, cell.Entry)
		}
	}
	return entries
}

// ladderCampaigns has a row for each cell in which a campaign began.
func ladderCampaigns(l *records.Ladder) *Table {
	speeds := unitColumnOf(ladderEntries(l))
	t := &Table{Header: []string{"model", "where", "status", speeds.heading, "95% interval", "ran on", "campaign"}, Right: []int{3}}
	for _, cell := range l.Cells {
		e := cell.Entry
		if e == nil {
			continue
		}
		speed, bounds, c := unknown, unknown, &e.Campaign
		if arms := verdictOf(e).Arms; len(arms) > 0 && cell.Status == records.CellOK {
			speed = rate(arms[0].Speed())
			if h := e.Headline(); h != nil {
				speed, bounds = rate(speedOf(e, h.Baseline))+" → "+rate(speedOf(e, h.Arm)), interval(*h)
			}
		}
		machine := strings.TrimSuffix(fmt.Sprintf("%s, %s, %s", c.Host.Name, c.Host.Platform, cmp.Or(c.Device.Model, c.Device.Name)), ", ")
		t.Add(cell.Model, cell.Place(), string(cell.Status), speeds.cell(e, speed), bounds, machine, e.ID)
	}
	return t
}

// LadderText writes a ladder for a terminal.
func LadderText(w io.Writer, l *records.Ladder) error {
	blocks := []string{lines(qualified(ladderHeading(l), ladderTally(l)), ladderPart(l), ladderStamp(l)), gridOf(l).table().String()}
	if legend := ladderLegend(l); legend != "" {
		blocks = append(blocks, lines(legend))
	}
	for _, note := range ladderNotes(l) {
		block := lines(note.Heading())
		for _, line := range note.Lines {
			block += lines("  " + line)
		}
		blocks = append(blocks, block)
	}
	_, err := io.WriteString(w, strings.Join(blocks, "\n"))
	return err
}

// LadderMarkdown writes a ladder in Markdown that fits in a comment on GitHub.
func LadderMarkdown(w io.Writer, l *records.Ladder) error {
	return writeFitting(w, func(r room) []string {
		blocks := []string{
			"## " + markdownText(ladderHeading(l)) + "\n", paragraph(ladderTally(l) + ". " + ladderPart(l)), paragraph(ladderStamp(l)),
			r.table(gridOf(l).table()), paragraph(ladderLegend(l)),
		}
		notes := ladderNotes(l)
		for _, note := range notes[:min(len(notes), r.rows)] {
			blocks = append(blocks, r.bullets([]string{note.Heading()})+indented(r.bullets(note.Lines)))
		}
		blocks = append(blocks, leftOut(len(notes)-r.rows, "note"))
		if campaigns := ladderCampaigns(l); len(campaigns.Rows) > 0 {
			blocks = append(blocks, fold("Campaigns", r.table(campaigns)))
		}
		return blocks
	})
}
