package reports

import (
	"fmt"
	"slices"
)

// shortened returns, for each name, a label of about most letters or fewer that no other of them gets. A long name
// keeps its start, and the part where it first differs from the name that is most like it.
func shortened(names []string, most int) map[string]string {
	sorted := slices.Compact(slices.Sorted(slices.Values(names)))
	labels, uses := map[string]string{}, map[string]int{}
	for i, name := range sorted {
		letters, shared := []rune(name), 0
		for _, other := range sorted[max(i-1, 0):min(i+2, len(sorted))] {
			if other != name {
				shared = max(shared, commonStart(letters, []rune(other)))
			}
		}
		label := clip(name, most)
		if start := most / 3; len(letters) > most && shared > most-start {
			from := min(shared-start, len(letters)-(most-start))
			label = string(letters[:start]) + "…" + clip(string(letters[from:]), most-start)
		}
		uses[label]++
		if uses[label] > 1 {
			label = fmt.Sprintf("%s (%d)", label, uses[label])
		}
		labels[name] = label
	}
	return labels
}

func commonStart(a, b []rune) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
