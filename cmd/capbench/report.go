package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/atomicfile"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// An exporter writes the campaigns that were picked from a record.
type exporter func(w io.Writer, picked, record []*records.Entry) error

func ofPicked(write func(io.Writer, []*records.Entry) error) exporter {
	return func(w io.Writer, picked, _ []*records.Entry) error { return write(w, picked) }
}

var exporters = map[string]exporter{
	"text": ofPicked(reports.Text), "md": ofPicked(reports.Markdown), "html": reports.HTML, "svg": ofPicked(reports.SVG),
	"json": ofPicked(reports.JSON), "csv": ofPicked(reports.CSV), "benchstat": ofPicked(reports.Benchstat), "action": ofPicked(reports.Action),
}

const formatNames = "text, md, html, svg, json, csv, benchstat or action"

func (a *app) reportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "report [ID]...",
		Short: "Turn campaigns into Markdown, a page, a picture or data: the latest run's, those named, or those that filters pick",
		Example: "  capbench report --format md\n" +
			"  capbench report --last 3 --out speed.svg\n" +
			"  capbench report --all --format csv\n" +
			"  capbench report --against last --max-regression 2%",
	}
	format := command.Flags().String("format", "", "the `FORMAT`: "+formatNames+" (default: by the ending of --out, or text)")
	out := command.Flags().String("out", "", "write to the file at `PATH`, not to stdout")
	s := newSettings(command, "record", "min_speedup", "max_regression", "against")
	all := command.Flags().Bool("all", false, "report every campaign")
	wanted := newFilter(command)
	command.RunE = func(_ *cobra.Command, names []string) error {
		export, err := exporterFor(*format, *out)
		if err != nil {
			return err
		}
		dir := s.recordDir()
		picked, record, err := a.loadPicked(dir, func(record []*records.Entry) ([]*records.Entry, error) {
			return a.pickCampaigns(record, names, *all, wanted, dir)
		})
		if err != nil {
			return err
		}
		asked := campaign.Thresholds{MinSpeedup: s.text("min_speedup"), MaxRegression: s.text("max_regression"), Against: s.text("against")}
		for _, entry := range picked {
			g, err := asked.Gate(entry, record, dir)
			if err != nil {
				return err
			}
			entry.Ruling = g.Rule(entry)
		}
		var report bytes.Buffer
		if err := export(&report, picked, record); err != nil {
			return err
		}
		return cmp.Or(a.deliver(report.Bytes(), *out, dir), a.rulingError(picked))
	}
	return command
}

func exporterFor(format, out string) (exporter, error) {
	name := strings.ToLower(strings.TrimSpace(cmp.Or(format, strings.TrimPrefix(filepath.Ext(out), "."), "text")))
	name = cmp.Or(map[string]string{"markdown": "md", "htm": "html", "txt": "text"}[name], name)
	switch export := exporters[name]; {
	case export != nil:
		return export, nil
	case format == "":
		return nil, problem.BadInput("the ending of --out %s names no format: give --format %s", out, formatNames)
	}
	return nil, problem.BadInput("--format is %.60q: did you mean %s? Give %s", format, problem.Nearest(name, slices.Sorted(maps.Keys(exporters))), formatNames)
}

func (a *app) pickCampaigns(record []*records.Entry, names []string, all bool, wanted *filter, dir string) ([]*records.Entry, error) {
	if !all && !wanted.isSet() {
		if len(names) > 0 || len(record) == 0 {
			return findCampaigns(record, names, dir)
		}
		picked := latestRun(record)
		if len(picked) < len(record) {
			a.note(fmt.Sprintf("Reporting the latest %d of %d campaigns. For others, name them, or give --last N or --all.", len(picked), len(record)))
		}
		return picked, nil
	}
	if len(names) > 0 {
		return nil, problem.BadInput("both ids and filters pick campaigns: give one or the other")
	}
	picked, err := wanted.apply(record)
	if err == nil && len(picked) == 0 {
		err = problem.BadInput("no campaign in %s is picked: see capbench record list", dir)
	}
	return picked, err
}

// latestRun returns the latest campaign, with the other cases that were started with it.
func latestRun(record []*records.Entry) []*records.Entry {
	last := record[len(record)-1]
	return slices.DeleteFunc(slices.Clone(record), func(e *records.Entry) bool {
		return e != last && (e.Campaign.Case == nil || last.Campaign.Case == nil || e.Campaign.Case.Series != last.Campaign.Case.Series)
	})
}

// deliver replaces a file only with a whole report, and never the record in dir.
func (a *app) deliver(report []byte, out, dir string) (err error) {
	if out == "" || out == "-" {
		_, err := a.stdout.Write(report)
		return err
	}
	target, _ := os.Stat(out)
	if source, _ := os.Stat(filepath.Join(dir, records.FileName)); os.SameFile(target, source) {
		return problem.BadInput("--out %s is the record itself: choose another file", out)
	}
	if info, statErr := os.Lstat(out); statErr == nil && !info.Mode().IsRegular() {
		err = os.WriteFile(out, report, 0o666) // a link, a pipe or /dev/stdout must stay what it is
	} else {
		err = atomicfile.WriteBytes(out, report)
	}
	if err != nil {
		return problem.BadInput("--out: %w: choose a file that you can write", err)
	}
	return nil
}

// rulingError also says what failed on stderr, since the report may have gone to a file.
func (a *app) rulingError(entries []*records.Entry) (err error) {
	for _, entry := range entries {
		if !entry.Ruling.Failed() {
			continue
		}
		err = errGateFailed
		for _, check := range entry.Ruling.Checks {
			if check.Failed() {
				a.note(fmt.Sprintf("capbench: %s fails %s: %s", strings.TrimSpace(entry.ID+" "+check.Arm), check.Gate, check.Detail))
			}
		}
	}
	return err
}
