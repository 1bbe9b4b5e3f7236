package reports

import (
	"cmp"
	"fmt"
	"io"
	"slices"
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

// A ladderNote is what must be said of some cells besides their status. A lost host has the same to say of many.
type ladderNote struct {
	Status records.CellStatus
	Cells  []*records.Cell
	Lines  []string
}

func (n ladderNote) Heading() string {
	names := make([]string, len(n.Cells))
	for i, cell := range n.Cells {
		names[i] = cell.Model + " on " + cell.Place()
		if cell.Entry != nil && len(n.Cells) == 1 {
			names[i] += " (campaign " + cell.Entry.ID + ")"
		}
	}
	return string(n.Status) + ": " + strings.Join(names, "; ")
}

// ladderNotes puts the gravest first.
func ladderNotes(l *records.Ladder) (notes []ladderNote) {
	for _, status := range []records.CellStatus{records.CellFail, records.CellIncomplete, records.CellUnsupported, records.CellOK} {
		noteOf := map[string]int{}
		for i, cell := range l.Cells {
			said := cellRemarks(&cell)
			if cell.Status != status || len(said) == 0 {
				continue
			}
			text := strings.Join(said, "\n")
			if _, known := noteOf[text]; !known {
				noteOf[text], notes = len(notes), append(notes, ladderNote{Status: status, Lines: said})
			}
			notes[noteOf[text]].Cells = append(notes[noteOf[text]].Cells, &l.Cells[i])
		}
	}
	return notes
}

func cellRemarks(cell *records.Cell) []string {
	said := strings.FieldsFunc(cell.Detail, func(r rune) bool { return r == '\n' })
	if cell.Entry == nil || (cell.Status != records.CellOK && cell.Status != records.CellFail) {
		return said
	}
	for _, c := range caveats(cell.Entry) {
		inGrid := strings.HasPrefix(c.Text, "Provisional") || (strings.HasPrefix(c.Text, "Warning") && strings.Contains(c.Text, " is inconclusive: "))
		if c.Tone != toneGood && !inGrid {
			said = append(said, c.Text)
		}
	}
	return said
}

// ladderLegend says what the ratios are, and which figures come from seeded weights.
func ladderLegend(l *records.Ladder) string {
	var pairs, seeded, sentences []string
	for _, cell := range l.Cells {
		if cell.Entry == nil {
			continue
		}
		if h := cell.Entry.Headline(); h != nil && cell.Status == records.CellOK {
			pairs = append(pairs, pairName(*h))
		}
		if cell.Entry.Campaign.Model.Seeded {
			seeded = append(seeded, cell.Model)
		}
	}
	slices.Sort(pairs)
	if len(pairs) > 0 {
		sentences = append(sentences, "Ratios are of "+unitColumnOf(ladderEntries(l)).heading+": "+strings.Join(slices.Compact(pairs), ", or ")+".")
	}
	if len(seeded) > 0 {
		sentences = append(sentences, "Seeded weights, not trained ones: "+strings.Join(slices.Compact(seeded), ", ")+".")
	}
	if s := sweepOf(ladderEntries(l)); s != nil {
		sentences = append(sentences, s.findings()...)
	}
	return strings.Join(sentences, " ")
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
				speed, bounds = rateOf(e, h.Baseline)+" → "+rateOf(e, h.Arm), interval(*h)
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
