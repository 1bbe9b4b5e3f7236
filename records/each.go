package records

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// Each decodes every line of the record in dir, and calls visit with each campaign as soon as it has all of its
// lines, so that only campaigns that ran at the same time are in memory together. flaws says which of the
// campaign's lines are missing or contradict each other. Entries come without Supersedes.
func Each(dir string, visit func(entry *Entry, flaws []string) error) ([]Damage, error) {
	return each(dir, false, visit)
}

// EachOutline is [Each] for a reader that needs of each leg only how it ran, and not what the engine gave. It is
// several times as fast. A leg may come without its generations and whatever was worked out from them. Entries
// come without their verdicts, which [List] has.
func EachOutline(dir string, visit func(entry *Entry) error) ([]Damage, error) {
	return each(dir, true, func(entry *Entry, _ []string) error { return visit(entry) })
}

func each(dir string, outline bool, visit func(entry *Entry, flaws []string) error) ([]Damage, error) {
	file, err := openSnapshot(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	file.outline = outline
	counts := map[string]int{}
	wanted := func(kind Kind, _ string) bool { return !outline || kind != KindVerdict }
	count := func(kind Kind, id string) bool {
		if wanted(kind, id) {
			counts[id]++
		}
		return false
	}
	if damaged, err := file.scan(count, nil); err != nil {
		return damaged, err
	}

	open := map[string][]Line{}
	finish := func(id string) error {
		lines := open[id]
		delete(open, id)
		entry, _ := assemble(id, lines)
		return visit(entry, flawsOf(lines))
	}
	damaged, err := file.scan(wanted, func(s *Scanner) error {
		id := s.Line().ID
		open[id] = append(open[id], s.Line())
		if len(open[id]) == counts[id] {
			return finish(id)
		}
		return nil
	})
	for _, id := range slices.Sorted(maps.Keys(open)) { // these have a damaged line
		if err == nil {
			err = finish(id)
		}
	}
	return damaged, err
}

// flawsOf takes lines in order of Seq. A supersession may share its number, since any host may write one.
func flawsOf(lines []Line) (flaws []string) {
	if !slices.ContainsFunc(lines, func(line Line) bool { return line.Kind == KindCampaign }) {
		flaws = append(flaws, "its campaign line is missing, so no report shows it")
	}
	next := 1
	var previous *Line
	for i, line := range lines {
		if line.Seq == next+1 {
			flaws = append(flaws, fmt.Sprintf("its line with seq %d is missing", next))
		} else if line.Seq > next {
			flaws = append(flaws, fmt.Sprintf("its lines with seq %d to %d are missing", next, line.Seq-1))
		}
		next = line.Seq + 1
		if line.Kind == KindSupersede {
			continue
		}
		if previous != nil && previous.Seq == line.Seq && !reflect.DeepEqual(*previous, line) {
			flaws = append(flaws, fmt.Sprintf("it has two different lines with seq %d: one was edited, or the campaign was resumed in two places", line.Seq))
		}
		previous = &lines[i]
	}
	return flaws
}
