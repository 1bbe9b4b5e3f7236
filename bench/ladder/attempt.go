package ladder

import (
	"fmt"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/relay"
	"github.com/capbench/capbench/records"
)

// An attempt is what came of running a cell once.
type attempt struct {
	Stamp string            `json:"inputs_sha256,omitempty"`
	Files map[string]string `json:"files,omitempty"` // the SHA-256 of each that its engines and its model are made of
	ID    string            `json:"id,omitempty"`    // of its campaign, if one began
	// Refused and Rejected say that capbench run gave up by name, or on bad input. Message is why it gave up.
	Refused  bool   `json:"refused,omitempty"`
	Rejected bool   `json:"rejected,omitempty"`
	Message  string `json:"message,omitempty"`
	// LastWords is the end of the log of an engine that gave up by itself. One that was not made for capbench has no
	// other way to refuse a model.
	LastWords string `json:"last_words,omitempty"`

	entry *records.Entry
}

// exited describes the end of capbench run. Only its own failure, which may be nil, makes a refusal: a crash or a shell
// may exit with the same codes.
func exited(code int, failure *relay.Failure, said *lastLines) *attempt {
	switch {
	case failure != nil:
		return &attempt{
			Refused: failure.ExitCode == problem.ExitRefused, Rejected: failure.ExitCode == problem.ExitBadInput,
			Message: unindented(failure.Message), LastWords: unindented(failure.LastWords),
		}
	case code != 0 && code != problem.ExitFailed:
		return &attempt{Message: strings.TrimSuffix(fmt.Sprintf("capbench run ended with exit code %d: %s", code, said), ": ")}
	}
	return &attempt{}
}

func (a *attempt) hasVerdict() bool {
	return a.entry != nil && a.entry.Status() != records.Incomplete && a.entry.Superseded == nil
}

// finishes reports whether running the cell again would be a waste. An undeclared refusal is worth another try,
// since it costs little and is often put right on the host. A failed gate is not: a second try would hide it.
func (a *attempt) finishes(cell *Cell) bool {
	return a != nil && (a.hasVerdict() || judge(cell, a).Status == records.CellUnsupported)
}

// judge holds an attempt to what the ladder declares now, which may not be what it declared then.
func judge(cell *Cell, a *attempt) records.Cell {
	result := cell.blank()
	result.Entry, result.Status = a.entry, records.CellFail
	declared := cell.Unsupported != ""
	switch {
	case a.Refused && !declared:
		result.Detail = "refused, and not declared unsupported: " + a.Message
	case a.Refused && !strings.Contains(folded(a.Message), folded(cell.Unsupported)):
		result.Detail = fmt.Sprintf("declared unsupported for %q, but refused for another reason: %s", cell.Unsupported, a.Message)
	case a.Refused:
		result.Status, result.Detail = records.CellUnsupported, a.Message
	case declared && !a.hasVerdict() && strings.Contains(folded(a.LastWords), folded(cell.Unsupported)):
		result.Status, result.Detail = records.CellUnsupported, a.LastWords
	case a.Rejected:
		result.Detail = a.Message
	case a.entry != nil && a.entry.Superseded != nil:
		result.Status, result.Detail = records.CellIncomplete, "its campaign is no longer current"
	case !a.hasVerdict():
		result.Status, result.Detail = records.CellIncomplete, a.Message
		if a.Message == "" {
			result.Detail = "the record has no verdict for it"
		}
	case declared:
		result.Detail = fmt.Sprintf("declared unsupported for %q, but it now runs: remove the declaration", cell.Unsupported)
	case a.entry.Status() == records.Clean:
		a.entry.Ruling = cell.Gate.Rule(a.entry)
		if !a.entry.Ruling.Failed() {
			result.Status = records.CellOK
		}
	}
	return result
}

func folded(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

func unindented(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, fmt.Sprintf("%.*s", maxLineBytes, strings.TrimSpace(line)))
	}
	return strings.Join(lines, "\n")
}
