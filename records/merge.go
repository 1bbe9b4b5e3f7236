package records

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
)

// Merged is what a merge did.
type Merged struct {
	Campaigns int `json:"campaigns"` // that gained a line
	Lines     int `json:"lines"`
	Logs      int `json:"logs"`
	// Conflicts lists the campaigns of which the two records tell different stories. They were left as they were.
	Conflicts []string `json:"conflicts,omitempty"`
	// MissingLogs lists the logs that neither record has.
	MissingLogs []string `json:"missing_logs,omitempty"`
	// Damaged lists the lines of the other record that could not be read.
	Damaged []Damage `json:"damaged,omitempty"`
}

// A slot is a place in a campaign's story, which only one line may fill.
type slot struct {
	id  string
	seq int
}

type fingerprint [sha256.Size]byte

// fingerprintOf is the same however the line was spaced or its keys ordered.
func fingerprintOf(line Line) fingerprint {
	text, _ := json.Marshal(line) // it came from JSON
	return sha256.Sum256(text)
}

// A merge is one call of [Writer.Merge].
type merge struct {
	Merged
	ids       map[string]bool // in the other record
	slots     map[slot]fingerprint
	present   map[fingerprint]bool // in this record
	conflicts map[string]bool
}

// Merge adds the lines and logs of the record in dir that this one lacks, so merging twice changes nothing. A log is
// copied before the line that names it: a merge that is interrupted leaves a sound record, and can be run again.
func (w *Writer) Merge(dir string) (Merged, error) {
	// The other record is opened first, so that two records can be merged into each other at once.
	other, err := openSnapshot(dir)
	if err != nil {
		return Merged{}, err
	}
	defer other.Close()
	m := &merge{ids: map[string]bool{}, slots: map[slot]fingerprint{}, present: map[fingerprint]bool{}, conflicts: map[string]bool{}}
	if m.Damaged, err = other.scan(nil, m.noteTheirs); err != nil {
		return Merged{}, err
	}
	err = w.locked(func(file *os.File) error {
		size, err := file.Seek(0, io.SeekEnd)
		if err != nil {
			return err
		}
		if _, err := (&snapshot{File: file, size: size}).scan(func(_ Kind, id string) bool { return m.ids[id] }, m.noteOurs); err != nil {
			return err
		}
		return m.copy(other, dir, file, w.dir)
	})
	m.Conflicts = slices.Sorted(maps.Keys(m.conflicts))
	return m.Merged, cmp.Or(err, w.mergeLadders(dir))
}

func (m *merge) noteTheirs(s *Scanner) error {
	line := s.Line()
	m.ids[line.ID] = true
	if line.Kind != KindSupersede {
		m.slots[slot{line.ID, line.Seq}] = fingerprintOf(line)
	}
	return nil
}

func (m *merge) noteOurs(s *Scanner) error {
	line := s.Line()
	ours := fingerprintOf(line)
	m.present[ours] = true
	if theirs, filled := m.slots[slot{line.ID, line.Seq}]; filled && theirs != ours && line.Kind != KindSupersede {
		m.conflicts[line.ID] = true
	}
	return nil
}

func (m *merge) copy(other *snapshot, otherDir string, file *os.File, dir string) error {
	gained := map[string]bool{}
	// A withdrawal is taken even from a campaign in conflict, so that its figures cannot go on reading as current.
	wanted := func(kind Kind, id string) bool { return !m.conflicts[id] || kind == KindSupersede }
	_, err := other.scan(wanted, func(s *Scanner) error {
		line := s.Line()
		if line.Kind == KindLeg {
			if err := m.copyLog(otherDir, dir, line.Leg); err != nil {
				return fmt.Errorf("copying %s: %w", line.Leg.Log, err)
			}
		}
		mark := fingerprintOf(line)
		if m.present[mark] {
			return nil
		}
		// The line goes as it was written, with any fields that this version does not know.
		if err := appendLines(file, append(s.raw, '\n')); err != nil {
			return err
		}
		m.present[mark], gained[line.ID] = true, true
		m.Lines, m.Campaigns = m.Lines+1, len(gained)
		return nil
	})
	return err
}

func (m *merge) copyLog(from, to string, leg *Leg) error {
	if ours, err := OpenLog(to, leg); err == nil {
		return ours.Close()
	}
	theirs, err := OpenLog(from, leg)
	if err != nil {
		m.MissingLogs = append(m.MissingLogs, leg.Log)
		return nil // the leg's figures are still worth having
	}
	defer theirs.Close()
	if err := writeLog(to, leg, theirs); err != nil {
		return err
	}
	m.Logs++
	return nil
}
