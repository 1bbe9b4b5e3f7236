package reports

import (
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// A ladderNote is what must be said of some cells besides their status. A lost host has the same to say of many.
type ladderNote struct {
	Status records.CellStatus
	Cells  []*records.Cell
	Lines  []string
}

func cellName(cell *records.Cell) string { return cell.Model + " on " + cell.Place() }

func (n ladderNote) Heading() string {
	names := make([]string, len(n.Cells))
	for i, cell := range n.Cells {
		names[i] = cellName(cell)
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
