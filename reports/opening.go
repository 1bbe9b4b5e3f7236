package reports

import "github.com/capbench/capbench/records"

// opening is the answers, and then how far they hold: what a failure takes, and what was tried.
func opening(e *records.Entry) []answer {
	v, lines := verdictOf(e), answerLines(e)
	if v.Shrunk != "" {
		lines = append(lines, answer{"Shrunk", v.Shrunk, toneBad})
	}
	if v.Reproducer != "" {
		lines = append(lines, answer{"Repeat", ShellLine("capbench", "compare", v.Reproducer), toneBad})
	}
	if v.Covered != "" {
		lines = append(lines, answer{Label: "Tried", Text: v.Covered})
	}
	return lines
}
