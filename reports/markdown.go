package reports

import (
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// Markdown writes an entry for a pull request, with the verdict first. Several campaigns make one table, with each
// one's own entry folded away under it.
func Markdown(w io.Writer, entries []*records.Entry) error {
	if len(entries) == 1 {
		return writeBlocks(w, markdownEntry(entries[0]))
	}
	var notes, folded []string
	for i, label := range labels(entries) {
		e := entries[i]
		notes = append(notes, label+": "+lead(e))
		for _, c := range notices(e) {
			notes = append(notes, label+": "+c.Text)
		}
		folded = append(folded, fold(e.ID+": "+standing(e), markdownEntry(e)...))
	}
	return writeBlocks(w, append([]string{"### " + tally(entries) + "\n", overview(entries).markdown(), bullets(notes)}, folded...))
}

// notices is a campaign's caveats, after its retraction if it has one.
func notices(e *records.Entry) []caveat {
	if e.Superseded == nil {
		return caveats(e)
	}
	return append([]caveat{{toneBad, retraction(e)}}, caveats(e)...)
}

func markdownEntry(e *records.Entry) []string {
	blocks := []string{"### " + markdownText(standing(e)+" · "+fullTitle(e)) + "\n"}
	if e.Superseded != nil {
		blocks = append(blocks, "> **Do not use these figures.** "+markdownText(retraction(e))+"\n")
	} else {
		blocks = append(blocks, markdownAnswers(e))
	}
	var notes []string
	for _, c := range caveats(e) {
		notes = append(notes, c.Text)
	}
	blocks = append(blocks, bullets(notes))
	for _, table := range figures(e) {
		blocks = append(blocks, table.markdown())
	}
	blocks = append(blocks, factBullets(details(e)), factFence(sayings(e)))
	for _, p := range partings(e) {
		blocks = append(blocks, paragraph(p.Heading), factFence(p.Facts))
	}

	blocks = append(blocks, "**Arms**\n", markdownFence("sh", armLines(&e.Campaign)...), "**Recipe**\n", factBullets(recipe(e)))
	if command := repeatLines(&e.Campaign); command != nil {
		blocks = append(blocks, "**To repeat it**\n", markdownFence("sh", command...))
	}
	if logs := logNames(e); len(logs) > 0 {
		blocks = append(blocks, fold(plural(len(logs), "raw log")+" in the record", markdownFence("text", logs...)))
	}
	return append(blocks, paragraph(succession(e)))
}

func logNames(e *records.Entry) []string {
	names := make([]string, len(e.Legs))
	for i := range e.Legs {
		names[i] = e.Legs[i].Log
	}
	return names
}

func paragraph(text string) string { return lines(markdownText(text)) }

func bullets(items []string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString("- " + markdownText(item) + "\n")
	}
	return text.String()
}

// markdownAnswers is one paragraph with a line for each answer.
func markdownAnswers(e *records.Entry) string {
	var text strings.Builder
	for _, a := range answerLines(e) {
		fmt.Fprintf(&text, "**%s:** %s\\\n", a.Label, markdownText(a.Text))
	}
	return strings.TrimSuffix(text.String(), "\\\n") + "\n"
}

func factBullets(facts []fact) string {
	var items []string
	for _, f := range facts {
		items = append(items, f.Label+": "+f.Value)
	}
	return bullets(items)
}

// factFence is for what a model said, where every space counts.
func factFence(facts []fact) string {
	if len(facts) == 0 {
		return ""
	}
	return markdownFence("text", strings.Split(aligned(facts, ""), "\n")...)
}

// fold hides blocks behind a summary.
func fold(summary string, blocks ...string) string {
	return fmt.Sprintf("<details><summary>%s</summary>\n\n%s\n</details>\n", html.EscapeString(Printable(summary)), joinBlocks(blocks))
}

// joinBlocks leaves a blank line between blocks, and leaves out those that are empty.
func joinBlocks(blocks []string) string {
	return strings.Join(slices.DeleteFunc(blocks, func(block string) bool { return block == "" }), "\n")
}

func writeBlocks(w io.Writer, blocks []string) error {
	_, err := io.WriteString(w, joinBlocks(blocks))
	return err
}
