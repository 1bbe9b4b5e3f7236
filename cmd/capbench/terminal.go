package main

import (
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func (a *app) printCampaigns(entries []*records.Entry) error {
	return a.printAs("text", func(w io.Writer) error { return reports.Text(w, entries) })
}

// printAs folds the long lines of the text format on a terminal. A pipe or a file gets each line whole.
func (a *app) printAs(format string, write func(io.Writer) error) error {
	var report strings.Builder
	if err := write(&report); err != nil {
		return err
	}
	if file, isFile := a.stdout.(*os.File); isFile && format == "text" {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return a.print(fitted(report.String(), width))
		}
	}
	return a.print(report.String())
}

// leadIn is what stands before a line's prose: all its columns but the last, or a label, or its indentation.
var leadIn = regexp.MustCompile(`^(.*\S  +|\w+: | *)`)

// fitted folds each line between words, and under its last column. It leaves alone a command, which must survive
// being copied, and a row whose other columns leave no room.
func fitted(text string, width int) string {
	const leastRoom = 24
	var out strings.Builder
	for line := range strings.Lines(text) {
		start := leadIn.FindString(line)
		margin := runewidth.StringWidth(start)
		if runewidth.StringWidth(line) <= width || width-margin < leastRoom || commandIn.MatchString(line) {
			out.WriteString(line)
			continue
		}
		row := start
		for i, word := range strings.Fields(line[len(start):]) {
			switch {
			case i == 0:
				row += word
			case runewidth.StringWidth(row+" "+word) <= width:
				row += " " + word
			default:
				out.WriteString(row + "\n")
				row = strings.Repeat(" ", margin) + word
			}
		}
		out.WriteString(row + "\n")
	}
	return out.String()
}

var commandIn = regexp.MustCompile(`: +capbench [a-z]+ `)
