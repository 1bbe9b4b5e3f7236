package records

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"golang.org/x/sys/unix"
)

// A snapshot is a record's file as far as it went when it was opened, so that it reads the same each time.
type snapshot struct {
	*os.File
	size    int64
	outline bool // see [Scanner]
}

func openSnapshot(dir string) (*snapshot, error) {
	file, err := os.Open(filepath.Join(dir, FileName))
	if err != nil {
		return nil, err
	}
	// The size under the lock ends at a whole line. Without locks, the worst is a warning about a line in progress.
	_ = lock(file, unix.LOCK_SH)
	info, err := file.Stat()
	_ = lock(file, unix.LOCK_UN)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &snapshot{File: file, size: info.Size()}, nil
}

func (s *snapshot) scan(want func(Kind, string) bool, visit func(*Scanner) error) ([]Damage, error) {
	scanner := NewScanner(io.NewSectionReader(s, 0, s.size), s.Name())
	scanner.Want, scanner.outline = want, s.outline
	for scanner.Scan() {
		if err := visit(scanner); err != nil {
			return scanner.Damaged(), err
		}
	}
	return scanner.Damaged(), scanner.Err()
}

// Scan calls visit with each sound line of the record in dir that want picks. want may be nil, for all.
func Scan(dir string, want func(kind Kind, id string) bool, visit func(Line) error) ([]Damage, error) {
	file, err := openSnapshot(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.scan(want, func(s *Scanner) error { return visit(s.Line()) })
}

// List returns every campaign of the record in dir, oldest first, for reading only. So that a long record takes
// little memory, it leaves out their legs and the prompts of untimed workloads, and campaigns share what they have in
// common. To change a campaign or append to it, [Load] it.
func List(dir string) ([]*Entry, []Damage, error) {
	var all assembler
	var previous Campaign
	var previousChecks []Check
	damaged, err := Scan(dir, func(kind Kind, _ string) bool { return kind != KindLeg }, func(line Line) error {
		if c := line.Campaign; c != nil {
			for i := range c.Workloads {
				if !c.Workloads[i].Timed {
					c.Workloads[i].Prompts = nil
				}
			}
			share(&c.Arms, &previous.Arms)
			share(&c.Workloads, &previous.Workloads)
			share(&c.Order, &previous.Order)
		} else if line.Verdict != nil {
			share(&line.Verdict.Checks, &previousChecks)
		}
		return all.add(line)
	})
	return all.entries(damaged), damaged, err
}

// share lets go of a list that is the same as the one before it.
func share[T any](list, previous *[]T) {
	if !reflect.DeepEqual(*list, *previous) {
		*previous = *list
	}
	*list = *previous
}

// Load returns the campaigns with the given ids, whole and in that order. An id that the record lacks is left out.
func Load(dir string, ids ...string) ([]*Entry, []Damage, error) {
	order := map[string]int{}
	for i, id := range ids {
		order[id] = i + 1
	}
	var all assembler
	damaged, err := Scan(dir, func(kind Kind, id string) bool { return order[id] > 0 || kind == KindSupersede }, all.add)
	entries := all.entries(damaged)
	slices.SortFunc(entries, func(a, b *Entry) int { return order[a.ID] - order[b.ID] })
	return entries, damaged, err
}

// An assembler gathers lines into entries. Lines may come in any order and more than once, as after a git merge.
type assembler struct{ lines map[string][]Line }

func (a *assembler) add(line Line) error {
	if a.lines == nil {
		a.lines = map[string][]Line{}
	}
	a.lines[line.ID] = append(a.lines[line.ID], line)
	return nil
}

// entries takes a supersession that is damaged for a withdrawal, so that its campaign cannot read as current again.
func (a *assembler) entries(damaged []Damage) []*Entry {
	for _, damage := range damaged {
		if damage.retracts != "" {
			why := fmt.Sprintf("line %d of the record, which says why, is damaged", damage.Line)
			_ = a.add(Line{Kind: KindSupersede, ID: damage.retracts, Supersede: &Supersession{Why: why}})
		}
	}
	var entries []*Entry
	supersedes := map[string][]string{}
	for id, lines := range a.lines {
		entry, hasCampaign := assemble(id, lines)
		if entry.Superseded != nil {
			supersedes[entry.Superseded.By] = append(supersedes[entry.Superseded.By], id)
		}
		if hasCampaign {
			entries = append(entries, entry)
		}
	}
	for _, entry := range entries {
		entry.Supersedes = slices.Sorted(slices.Values(supersedes[entry.ID]))
	}
	slices.SortFunc(entries, func(a, b *Entry) int {
		return cmp.Or(a.Campaign.Started.Compare(b.Campaign.Started), cmp.Compare(a.ID, b.ID))
	})
	return entries
}

func assemble(id string, lines []Line) (entry *Entry, hasCampaign bool) {
	slices.SortStableFunc(lines, func(a, b Line) int { return cmp.Compare(a.Seq, b.Seq) })
	entry = &Entry{ID: id}
	lastLeg := -1
	for _, line := range lines {
		entry.NextSeq = line.Seq + 1
		switch line.Kind {
		case KindCampaign:
			entry.Campaign, hasCampaign = *line.Campaign, true
		case KindLeg:
			if line.Seq != lastLeg {
				entry.Legs, lastLeg = append(entry.Legs, *line.Leg), line.Seq
				entry.Verdict = nil // any so far did not see this leg
			}
		case KindVerdict:
			entry.Verdict = line.Verdict
		case KindSupersede:
			if entry.Superseded == nil || !line.Supersede.Time.Before(entry.Superseded.Time) {
				entry.Superseded = line.Supersede
			}
		}
	}
	return entry, hasCampaign
}
