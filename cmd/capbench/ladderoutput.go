package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/atomicfile"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// ladderFormats has each format under its name and its extensions.
var ladderFormats = map[string]func(io.Writer, *records.Ladder) error{
	"text": reports.LadderText, "txt": reports.LadderText, "md": reports.LadderMarkdown, "markdown": reports.LadderMarkdown,
	"html": reports.LadderHTML, "htm": reports.LadderHTML, "json": reports.LadderJSON,
}

// ladderOutput is where the grid goes: to stdout in format, and to each of paths.
type ladderOutput struct {
	format string
	paths  []string
}

// formatOf prefers the extension, so that one run can write several formats.
func (o *ladderOutput) formatOf(path string) string {
	if extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")); ladderFormats[extension] != nil {
		return extension
	}
	return o.format
}

// check finds out now what would otherwise fail only after the last cell.
func (o *ladderOutput) check(asJSON bool, ladderPath string) error {
	o.format = strings.ToLower(o.format)
	if asJSON && o.format == "" {
		o.format = "json"
	}
	if o.format != "" && ladderFormats[o.format] == nil {
		return problem.BadInput("--format is %.60q: give text, md, html or json", o.format)
	}
	source, _ := os.Stat(ladderPath) // it has just been read
	for _, path := range o.paths {
		if o.formatOf(path) == "" {
			return problem.BadInput("--out %s has no known extension: end it in .md, .html, .json or .txt, or give --format", path)
		}
		if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || os.SameFile(info, source)) {
			return problem.BadInput("--out %s is a folder, a device or the ladder's own file: name another file", path)
		}
		trial := errors.New("only a trial")
		if err := atomicfile.Write(path, func(io.Writer) error { return trial }); !errors.Is(err, trial) {
			return problem.BadInput("--out %s cannot be written (%w): choose a folder that you can write to", path, err)
		}
	}
	return nil
}

func (o *ladderOutput) write(a *app, grid *records.Ladder, dir string) error {
	var errs []error
	for _, path := range o.paths {
		errs = append(errs, atomicfile.Write(path, func(w io.Writer) error { return ladderFormats[o.formatOf(path)](w, grid) }))
	}
	format := cmp.Or(o.format, "text")
	errs = append(errs, a.printAs(format, func(w io.Writer) error { return ladderFormats[format](w, grid) }))
	if format == "text" && grid.Count(records.CellOK)+grid.Count(records.CellFail) > 0 {
		errs = append(errs, a.print("\nRecorded in "+reports.Printable(dir)+"\n"))
	}
	return errors.Join(errs...)
}
