package reports

import (
	"fmt"

	"github.com/capbench/capbench/records"
)

// A crash is a spoiled leg, with the last that its engine said.
type crash struct {
	Heading string
	Lines   []string
	leg     *records.Leg
}

// crashes returns the spoiled legs of a campaign that is incomplete, the latest first. In any other they were run again.
func crashes(e *records.Entry) (all []crash) {
	const most = 3
	for i := len(e.Legs) - 1; i >= 0 && len(all) < most && e.Status() == records.Incomplete; i-- {
		if leg := &e.Legs[i]; len(leg.LastLines) > 0 {
			all = append(all, crash{fmt.Sprintf("The last lines of leg %d (%s): %s", leg.Number, leg.Arm, leg.Error), leg.LastLines, leg})
		}
	}
	return all
}

// Text is the lines as they can be shown.
func (c crash) Text() string { return lines(c.Lines...) }
