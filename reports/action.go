package reports

import (
	"fmt"
	"io"
	"strings"

	"github.com/capbench/capbench/records"
)

// A datapoint is one result in github-action-benchmark's custom format.
type datapoint struct {
	Name  string  `json:"name"`
	Unit  string  `json:"unit"`
	Value float64 `json:"value"`
	Range string  `json:"range,omitempty"`
	Extra string  `json:"extra"`
}

// Action writes each arm's speed, and its ratio to the first arm, for github-action-benchmark's tool
// customBiggerIsBetter. That charts by name, so a campaign that is not clean and current says so in its names, and
// never joins the line of those that are.
func Action(w io.Writer, entries []*records.Entry) error {
	points := []datapoint{}
	for i, label := range labels(entries) {
		e := entries[i]
		if title(e) == e.ID {
			label = "decode" + strings.TrimPrefix(label, e.ID) // a name must be the same in the next campaign
		}
		extra := []string{standing(e), lead(e), "campaign " + e.ID, describeModel(e.Campaign.Model), describeDevice(e.Campaign.Device)}
		for _, c := range notices(e) {
			extra = append(extra, c.Text)
		}
		add := func(name, unit string, value float64, spread string) {
			name = Printable(qualified(label+" / "+name, mark(e)))
			points = append(points, datapoint{name, unit, value, spread, strings.TrimSpace(lines(extra...))})
		}
		for _, arm := range verdictOf(e).Arms {
			if slowest, fastest := extremes(arm); arm.Speed() != nil && slowest != nil {
				add(qualified(arm.Name, arm.Timing), unitOf(e), *arm.Speed(), fmt.Sprintf("± %.4g", (*fastest-*slowest)/2))
			}
			if c := againstFirst(e, arm.Name); c != nil && c.Ratio != nil {
				_, bounds := shortRatio(*c)
				add(pairName(*c), "ratio", *c.Ratio, bounds)
			}
		}
	}
	return writeJSON(w, points, "  ")
}
