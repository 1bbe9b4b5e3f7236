package main

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/atomicfile"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// An exporter writes the campaigns that were picked from a record.
type exporter func(history *reports.History, w io.Writer, picked []*records.Entry) error

func ofPicked(write func(io.Writer, []*records.Entry) error) exporter {
	return func(_ *reports.History, w io.Writer, picked []*records.Entry) error { return write(w, picked) }
}

// exporters has every format but the site, which is a folder.
var exporters = map[string]exporter{
	"text": (*reports.History).Text, "md": (*reports.History).Markdown, "html": (*reports.History).HTML, "svg": ofPicked(reports.SVG),
	"json": ofPicked(reports.JSON), "csv": ofPicked(reports.CSV), "benchstat": ofPicked(reports.Benchstat), "action": ofPicked(reports.Action),
}

const (
	siteFormat  = "site"
	formatNames = "text, md, html, site, svg, json, csv, benchstat or action"
)

// formatNamed returns the format that a name or a file's ending stands for, or "".
func formatNamed(name string) string {
	name = strings.ToLower(strings.TrimPrefix(strings.TrimSpace(name), "."))
	name = cmp.Or(map[string]string{"markdown": "md", "htm": "html", "txt": "text"}[name], name)
	if exporters[name] == nil && name != siteFormat {
		return ""
	}
	return name
}

// A destination is one report to write. Without a path, it goes to stdout.
type destination struct{ format, path string }

// destinations pairs each --out with a format: its own --format if each has one, or else its ending, or else the one
// --format that was given.
func destinations(formats, paths []string) (all []destination, err error) {
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	formats = slices.DeleteFunc(formats, func(name string) bool { return name == "" })
	if len(formats) > 1 && len(formats) != len(paths) {
		return nil, problem.BadInput("--format is given %d times: give each its own --out", len(formats))
	}
	for i, name := range formats {
		formats[i] = formatNamed(name)
		if formats[i] == "" {
			nearest := problem.Nearest(strings.ToLower(name), append(slices.Sorted(maps.Keys(exporters)), siteFormat))
			return nil, problem.BadInput("--format is %.60q: did you mean %s? Give %s", name, nearest, formatNames)
		}
	}
	for i, path := range paths {
		d := destination{formatNamed(filepath.Ext(path)), path}
		switch {
		case len(formats) == len(paths):
			d.format = formats[i]
		case d.format == "" && len(formats) == 1:
			d.format = formats[0]
		case filepath.Ext(path) == "":
			d.format = "text"
		case d.format == "":
			return nil, problem.BadInput("the ending of --out %s names no format: give --format %s", path, formatNames)
		}
		if d.format == siteFormat && path == "-" {
			return nil, problem.BadInput("a site is a folder of pages: give --out DIR")
		}
		if slices.ContainsFunc(all, func(other destination) bool { return filepath.Clean(other.path) == filepath.Clean(path) }) {
			return nil, problem.BadInput("--out %s is given twice, so one report would replace the other: give each its own", path)
		}
		all = append(all, d)
	}
	return all, nil
}

// deliver replaces a file only with a whole report, and never the record in dir.
func (a *app) deliver(d destination, history *reports.History, picked []*records.Entry, dir string) (err error) {
	write := func(w io.Writer) error { return exporters[d.format](history, w, picked) }
	if d.path == "-" {
		return a.printAs(d.format, write)
	}
	var report bytes.Buffer
	if err := write(&report); err != nil {
		return err
	}
	target, _ := os.Stat(d.path)
	if source, _ := os.Stat(filepath.Join(dir, records.FileName)); os.SameFile(target, source) {
		return problem.BadInput("--out %s is the record itself: choose another file", d.path)
	}
	if info, statErr := os.Lstat(d.path); statErr == nil && !info.Mode().IsRegular() {
		err = os.WriteFile(d.path, report.Bytes(), 0o666) // a link, a pipe or /dev/stdout must stay what it is
	} else {
		err = atomicfile.WriteBytes(d.path, report.Bytes())
	}
	if err != nil {
		return problem.BadInput("--out: %w: choose a file that you can write, or for a folder give --format site", err)
	}
	return nil
}
