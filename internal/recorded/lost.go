package recorded

import (
	"slices"

	"github.com/capbench/capbench/records"
)

// LostSince returns the campaigns that began no earlier than the one with the id, and that have lines in the record in
// dir but are not among those listed, since their first line is damaged or gone.
func LostSince(dir, id string, listed []*records.Entry) (lost []string, err error) {
	seen := map[string]bool{}
	for _, entry := range listed {
		seen[entry.ID] = true
	}
	second := id[:min(len(id), len("20060102-150405"))] // ids sort by time
	_, err = records.Scan(dir, func(kind records.Kind, other string) bool {
		if kind != records.KindSupersede && !seen[other] && other >= second {
			seen[other], lost = true, append(lost, other)
		}
		return false
	}, nil)
	slices.Sort(lost)
	return lost, Explain(dir, err)
}
