package reports

import (
	"fmt"
	"io"
	"strings"
)

// mostMarkdown is in bytes. GitHub takes 65,536 characters in a comment, and the user may want to add a few.
const mostMarkdown = 60_000

// A room is how much Markdown may show: rows of a list or a table, letters of a line, and campaigns in full.
type room struct{ rows, letters, entries int }

// rooms are tried in turn, until one gives Markdown that fits.
var rooms = []room{{256, 4000, 64}, {256, 1000, 24}, {256, 600, 8}, {100, 600, 4}, {24, 400, 3}, {8, 300, 2}, {3, 120, 1}}

// writeFitting writes what compose gives in the largest room that fits. Whatever is left out is said to be.
func writeFitting(w io.Writer, compose func(room) []string) error {
	var blocks []string
	for _, r := range rooms {
		if text := joinBlocks(compose(r)); len(text) <= mostMarkdown {
			_, err := io.WriteString(w, text)
			return err
		}
	}
	size := 0
	for _, block := range compose(rooms[len(rooms)-1]) { // a table of very many columns can still be too much
		if size+len(block) > mostMarkdown {
			block = leftOut(1, "part")
		}
		blocks, size = append(blocks, block), size+len(block)+1
	}
	return writeBlocks(w, blocks)
}

func leftOut(count int, noun string) string {
	if count <= 0 {
		return ""
	}
	return fmt.Sprintf("*Left out to fit: %s, which `capbench report` shows in its other formats.*\n", plural(count, noun))
}

// clipped cuts each line short.
func (r room) clipped(all []string) []string {
	short := make([]string, len(all))
	for i, text := range all {
		short[i] = clip(text, r.letters)
	}
	return short
}

// few cuts a list short, as well as its lines.
func (r room) few(all []string) []string {
	if len(all) <= r.rows {
		return r.clipped(all)
	}
	return append(r.clipped(all[:r.rows]), fmt.Sprintf("… and %d more", len(all)-r.rows))
}

func (r room) bullets(items []string) string { return bullets(r.few(items)) }

func (r room) facts(facts []fact) string {
	var items []string
	for _, f := range facts {
		items = append(items, f.Label+": "+f.Value)
	}
	return r.bullets(items)
}

func (r room) fence(language string, all []string) string {
	if len(all) == 0 {
		return ""
	}
	return markdownFence(language, r.few(all)...)
}

// command is whole or absent, since a part of one would run something else.
func (r room) command(all []string) string {
	if len(lines(all...)) > 10*r.letters {
		return leftOut(1, "long command")
	}
	return room{rows: len(all), letters: mostMarkdown}.fence("sh", all)
}

// quotes is for what a model said, where every space counts.
func (r room) quotes(facts []fact) string {
	return r.fence("text", strings.FieldsFunc(aligned(facts, ""), func(r rune) bool { return r == '\n' }))
}

func (r room) table(t *Table) string {
	short := Table{Header: r.clipped(t.Header), Right: t.Right, struck: t.struck}
	for _, row := range t.Rows[:min(len(t.Rows), r.rows)] {
		short.Add(r.clipped(row)...)
	}
	return joinBlocks([]string{short.markdown(), leftOut(len(t.Rows)-r.rows, "row")})
}
