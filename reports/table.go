package reports

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

// A Table is rows of text under a header. Its cells are plain text, and each format escapes them in its own way.
type Table struct {
	Header []string
	Right  []int // the columns that hold numbers
	Rows   [][]string

	struck []int // the rows whose figures must not be used

	// These are for a page, and may be nil. anchors gives each row's id.
	addresses func(row, column int) string
	tones     func(row, column int) tone
	anchors   func(row int) string
	stacks    bool // on a phone, each row becomes a block
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// IsRight reports whether a column is aligned to the right.
func (t *Table) IsRight(column int) bool { return slices.Contains(t.Right, column) }

// dropBlank removes the columns with these headings if they say nothing in any row.
func (t *Table) dropBlank(headings ...string) {
	for column := len(t.Header) - 1; column >= 0; column-- {
		says := func(row []string) bool { return row[column] != "" && row[column] != unknown }
		if !slices.Contains(headings, t.Header[column]) || slices.ContainsFunc(t.Rows, says) {
			continue
		}
		t.Header = slices.Delete(t.Header, column, column+1)
		for i := range t.Rows {
			t.Rows[i] = slices.Delete(t.Rows[i], column, column+1)
		}
		t.Right = slices.DeleteFunc(t.Right, func(right int) bool { return right == column })
		for i := range t.Right {
			if t.Right[i] > column {
				t.Right[i]--
			}
		}
	}
}

// linkRows makes each row's cells under the headings lead to the row's address.
func (t *Table) linkRows(address func(row int) string, headings ...string) *Table {
	t.addresses = func(row, column int) string {
		if slices.Contains(headings, t.Header[column]) {
			return address(row)
		}
		return ""
	}
	return t
}

// strikeLast marks the last row's figures as no longer in use.
func (t *Table) strikeLast() { t.struck = append(t.struck, len(t.Rows)-1) }

// isStruck reports whether a cell has a figure that must not be used.
func (t *Table) isStruck(row, column int) bool {
	_, found := slices.BinarySearch(t.struck, row)
	return found && t.IsRight(column) && t.Rows[row][column] != "" && t.Rows[row][column] != unknown
}

// String returns the table in aligned columns, safe to show on a terminal.
func (t *Table) String() string {
	rows := append([][]string{t.Header}, t.Rows...)
	widths := make([]int, len(t.Header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(Printable(cell)))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if t.IsRight(i) {
				cells[i] = runewidth.FillLeft(Printable(cell), widths[i])
			} else {
				cells[i] = runewidth.FillRight(Printable(cell), widths[i])
			}
		}
		text.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
	return text.String()
}
