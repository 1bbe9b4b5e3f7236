package reports

import "github.com/capbench/capbench/records"

// A groupView sets several campaigns side by side.
type groupView struct {
	Findings []string // of a sweep
	Tables   []*Table
	Charts   []*chart
}

func viewGroup(entries []*records.Entry, at addresses) *groupView {
	t, rows, findings := sideBySide(entries)
	t.toneVerdicts(rows).linkRows(func(row int) string { return at.campaign(rows[row].ID) }, "campaign")
	t.stacks = true
	return &groupView{Findings: findings, Tables: []*Table{t}, Charts: sweepCharts(entries, at)}
}
