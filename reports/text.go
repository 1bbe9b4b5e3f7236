package reports

import (
	"fmt"
	"io"
	"strconv"
	"strings"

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

// sayings quotes the first prompt and its continuation: once if the arms agree, and else for each.
func sayings(e *records.Entry) []fact {
	var facts []fact
	differ := false
	for _, arm := range verdictOf(e).Arms {
		if arm.Text != "" {
			facts = append(facts, fact{arm.Name, strconv.Quote(clip(arm.Text, 600))})
			differ = differ || facts[len(facts)-1].Value != facts[0].Value
		}
	}
	if facts == nil || len(e.Campaign.Workloads) == 0 || len(e.Campaign.Workloads[0].Prompts) == 0 {
		return nil
	}
	if !differ {
		facts = []fact{{"text", facts[0].Value}}
	}
	return append([]fact{{"prompt", describePrompt(e.Campaign.Workloads[0].Prompts[0])}}, facts...)
}

func clip(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most]) + "…"
	}
	return text
}

// lines leaves out those that are empty.
func lines(all ...string) string {
	var text strings.Builder
	for _, line := range all {
		if line != "" {
			text.WriteString(Printable(line) + "\n")
		}
	}
	return text.String()
}

func indented(text string) string {
	return strings.TrimSuffix("  "+strings.ReplaceAll(text, "\n", "\n  "), "  ")
}

func aligned(facts []fact, indent string) string {
	if len(facts) == 0 {
		return ""
	}
	t := Table{Header: []string{indent + facts[0].Label, facts[0].Value}}
	for _, f := range facts[1:] {
		t.Add(indent+f.Label, f.Value)
	}
	return t.String()
}
