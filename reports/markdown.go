package reports

import (
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// Markdown writes an entry for a pull request, which always fits in a comment on GitHub. It opens with the three
// answers and whatever failed, and folds the rest away. Several campaigns make one table, with each one's own entry
// folded under it.
func Markdown(w io.Writer, entries []*records.Entry) error {
	return NewHistory(entries, nil).Markdown(w, entries)
}

// Markdown is [Markdown] with the steps of this history.
func (h *History) Markdown(w io.Writer, entries []*records.Entry) error {
	found := stepsIn(h.around(entries))
	return writeFitting(w, func(r room) []string {
		if len(entries) == 1 {
			return append(r.entry(entries[0]), fold("History: "+countSteps(found), r.steps(found)))
		}
		return append([]string{"### " + h.headline(entries) + "\n", r.steps(found)}, r.several(entries)...)
	})
}

// several gives what room there is to the campaigns that went wrong, and then to the newest.
func (r room) several(entries []*records.Entry) []string {
	kept := gravest(entries, r.rows)
	var answers, folded []string
	detailed := gravest(kept, r.entries)
	for i, label := range labels(kept) {
		e := kept[i]
		if !slices.Contains(detailed, e) {
			continue
		}
		answers = append(answers, label+": "+strings.TrimSpace(retraction(e)+" "+lead(e)))
		folded = append(folded, fold(e.ID+": "+standing(e), r.entry(e)...))
	}
	table, _, findings := sideBySide(kept)
	blocks := []string{r.bullets(findings), r.table(table), leftOut(len(entries)-len(kept), "row"), bullets(r.clipped(answers))}
	if len(detailed) > mostAnswers {
		blocks[3] = fold("The three answers of each", blocks[3])
	}
	return slices.Concat(blocks, folded, []string{leftOut(len(entries)-len(detailed), "campaign")})
}

// mostAnswers is how many campaigns' answers are shown unfolded.
const mostAnswers = 8

// gravest returns no more than most of the campaigns, in their order.
func gravest(entries []*records.Entry, most int) []*records.Entry {
	kept := map[*records.Entry]bool{}
	for _, wentWrong := range []bool{true, false} {
		for _, e := range slices.Backward(entries) {
			if len(kept) < most && (toneOf(e) == toneBad) == wentWrong {
				kept[e] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e *records.Entry) bool { return !kept[e] })
}

func (r room) entry(e *records.Entry) []string {
	blocks := []string{"### " + markdownText(clip(campaignTitle(e), r.letters)) + "\n"}
	if e.Superseded != nil {
		blocks = append(blocks, "> **Do not use these figures.** "+markdownText(clip(retraction(e), r.letters))+"\n")
	} else {
		blocks = append(blocks, r.answers(e))
	}
	return slices.Concat(blocks, r.failures(e), r.evidence(e), []string{paragraph(clip(succession(e), r.letters))})
}

// answers is one paragraph with a line for each.
func (r room) answers(e *records.Entry) string {
	var all []string
	for _, a := range opening(e) {
		all = append(all, fmt.Sprintf("**%s:** %s", a.Label, markdownText(clip(a.Text, r.letters))))
	}
	return strings.Join(all, "\\\n") + "\n"
}

// failures shows the first place where tokens part, if they failed, and the last lines of an engine that crashed.
func (r room) failures(e *records.Entry) (blocks []string) {
	if all := partings(e); all != nil && e.Answers().Tokens == records.AnswerFailed {
		blocks = r.parting(all[0])
	}
	for _, c := range crashes(e) {
		blocks = append(blocks, paragraph(clip(c.Heading, r.letters)), r.fence("text", c.Lines))
	}
	return blocks
}

func (r room) evidence(e *records.Entry) []string {
	var notes, tables, parted []string
	for _, c := range caveats(e) {
		notes = append(notes, c.Text)
	}
	for _, t := range figures(e) {
		tables = append(tables, r.table(t))
	}
	all := partings(e)
	if e.Answers().Tokens == records.AnswerFailed {
		all = all[min(1, len(all)):] // the first is not folded
	}
	for _, p := range all[:min(len(all), r.rows)] {
		parted = append(parted, r.parting(p)...)
	}
	return []string{
		fold(plural(len(notes), "note")+" on these answers", r.bullets(notes)),
		fold(qualified("Figures", mark(e)), append(tables, r.facts(details(e)), r.quotes(sayings(e)))...),
		fold("Where the arms part", append(parted, leftOut(len(all)-r.rows, "place"))...),
		fold("Arms, recipe and the command to repeat it",
			r.fence("sh", armLines(&e.Campaign)), r.facts(recipe(e)), r.command(repeatLines(&e.Campaign))),
		fold(plural(len(e.Legs), "raw log")+" in the record", r.fence("text", logNames(e))),
	}
}

func (r room) parting(p parting) []string {
	return []string{paragraph(clip(p.Heading, r.letters)), r.quotes(p.Facts)}
}

func (r room) steps(all []step) string {
	var items []string
	for _, s := range all[:min(len(all), mostSteps)] {
		items = append(items, fmt.Sprintf("%s, in %s: %s", s.heading(), s.series.Name(), strings.Join(s.remarks(), " ")))
	}
	return r.bullets(items)
}

func paragraph(text string) string { return lines(markdownText(text)) }

func bullets(items []string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString("- " + markdownText(item) + "\n")
	}
	return text.String()
}

// fold hides blocks behind a summary, and is "" if they are all empty.
func fold(summary string, blocks ...string) string {
	inside := joinBlocks(blocks)
	if inside == "" {
		return ""
	}
	return fmt.Sprintf("<details><summary>%s</summary>\n\n%s\n</details>\n", html.EscapeString(Printable(summary)), inside)
}
