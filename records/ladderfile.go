package records

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/sys/atomicfile"
)

// laddersFolder has a file for each ladder that ran into a record. A refusal starts no campaign, so the record's
// lines alone could not give the grid.
const laddersFolder = "ladder/grids"

// A savedLadder names each cell's campaign, which the record's lines hold.
type savedLadder struct {
	Format int `json:"format"`
	Ladder
	Cells []savedCell `json:"cells"`
}

type savedCell struct {
	Cell
	ID     string  `json:"id,omitempty"`
	Ruling *Ruling `json:"gate,omitempty"`
}

// SaveLadder keeps the whole of a ladder's grid, in place of any earlier one of that name.
func (w *Writer) SaveLadder(l *Ladder) error {
	saved := savedLadder{Format: Format, Ladder: *l.Whole()}
	for _, cell := range saved.Ladder.Cells {
		kept := savedCell{Cell: cell}
		if cell.Entry != nil {
			kept.ID, kept.Ruling = cell.Entry.ID, cell.Entry.Ruling
		}
		saved.Cells = append(saved.Cells, kept)
	}
	return saved.write(w.dir)
}

func (s savedLadder) write(dir string) error {
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	name := sha256.Sum256([]byte(s.Name))
	return atomicfile.WriteBytes(filepath.Join(dir, laddersFolder, fmt.Sprintf("%x.json", name[:12])), append(text, '\n'))
}

// Ladders returns the grids that the record in dir keeps, oldest first. all is its campaigns, from [List]. A cell
// whose campaign has been superseded or withdrawn since has no result. A grid that cannot be read is left out, and
// comes back when its ladder next runs.
func Ladders(dir string, all []*Entry) (ladders []*Ladder) {
	byID := map[string]*Entry{}
	for _, entry := range all {
		byID[entry.ID] = entry
	}
	for _, saved := range savedLadders(dir) {
		for _, cell := range saved.Cells {
			if entry := byID[cell.ID]; entry != nil {
				cell.Entry = new(*entry)
				cell.Entry.Ruling = cell.Ruling
				if entry.Superseded != nil {
					cell.Status, cell.Detail = CellIncomplete, "its campaign is no longer current"
				}
			}
			saved.Ladder.Cells = append(saved.Ladder.Cells, cell.Cell)
		}
		ladders = append(ladders, &saved.Ladder)
	}
	return ladders
}

func savedLadders(dir string) (all []savedLadder) {
	files, _ := os.ReadDir(filepath.Join(dir, laddersFolder)) // most records have none
	for _, file := range files {
		if !file.Type().IsRegular() || !strings.HasSuffix(file.Name(), ".json") {
			continue
		}
		var saved savedLadder
		text, err := os.ReadFile(filepath.Join(dir, laddersFolder, file.Name()))
		if err == nil && json.Unmarshal(text, &saved) == nil && saved.Format == Format {
			all = append(all, saved)
		}
	}
	slices.SortStableFunc(all, func(a, b savedLadder) int { return a.Time.Compare(b.Time) })
	return all
}

// mergeLadders takes each grid of another record that is newer than this one's.
func (w *Writer) mergeLadders(dir string) error {
	ours := savedLadders(w.dir)
	for _, theirs := range savedLadders(dir) {
		if slices.ContainsFunc(ours, func(s savedLadder) bool { return s.Name == theirs.Name && !s.Time.Before(theirs.Time) }) {
			continue
		}
		if err := theirs.write(w.dir); err != nil {
			return err
		}
	}
	return nil
}
