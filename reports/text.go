package reports

import (
	"fmt"
	"io"

	"github.com/capbench/capbench/records"
)

// Text writes campaigns for a terminal: each in full, and several also in one table.
func Text(w io.Writer, entries []*records.Entry) error {
	var blocks []string
	for _, e := range entries {
		blocks = append(blocks, textBlocks(e)...)
	}
	if len(entries) > 1 {
		table, _, findings := sideBySide(entries)
		blocks = append(blocks, lines(tally(entries)), table.String(), lines(findings...))
	}
	return writeBlocks(w, blocks)
}

func textBlocks(e *records.Entry) []string {
	heading := lines(fmt.Sprintf("Campaign %s: %s", e.ID, standing(e)), retraction(e))
	blocks := []string{heading, labelled(opening(e))}
	for _, c := range crashes(e) {
		blocks = append(blocks, lines(c.Heading)+indented(c.Text()))
	}
	var parted []string
	for _, p := range partings(e) {
		parted = append(parted, lines(p.Heading)+aligned(p.Facts, "  "))
	}
	if e.Answers().Tokens == records.AnswerFailed { // then that is what the reader came for
		blocks, parted = append(blocks, parted...), nil
	}
	blocks = append(blocks, aligned(setting(e), ""))
	for _, table := range figures(e) {
		blocks = append(blocks, table.String())
	}
	blocks = append(blocks, aligned(details(e), ""), aligned(sayings(e), ""))
	blocks = append(blocks, parted...)
	var notes []string
	for _, c := range caveats(e) {
		notes = append(notes, c.Text)
	}
	return append(blocks, lines(append(notes, succession(e))...), lines(advice(e)...))
}

// labelled sets the answers' texts under each other.
func labelled(answers []answer) string {
	width, text := 0, ""
	for _, a := range answers {
		width = max(width, len(a.Label+":"))
	}
	for _, a := range answers {
		text += lines(fmt.Sprintf("%-*s %s", width, a.Label+":", a.Text))
	}
	return text
}
