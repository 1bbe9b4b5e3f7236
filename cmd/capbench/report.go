package main

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/revision"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// A reportCall is what report was asked for.
type reportCall struct {
	*app
	dir    string
	names  []string
	all    bool
	wanted *filter
	asked  campaign.Thresholds
}

func (a *app) reportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "report [ID]...",
		Short: "Turn recorded campaigns into Markdown, a site, a picture or data",
		Long: "Turn recorded campaigns into Markdown, a site, a page, a picture or data. It reports the latest run, unless you\n" +
			"give ids, filters or --all. The start or the end of an id will do.",
		Example: "  capbench report --format md\n" +
			"  capbench report --format site --out public\n" +
			"  capbench report --last 3 --out speed.svg\n" +
			"  capbench report --all --format csv\n" +
			"  capbench report --against last --max-regression 2%",
	}
	formats := command.Flags().StringArray("format", nil, "the `FORMAT`: "+formatNames+" (default: by the ending of --out, or text)")
	paths := command.Flags().StringArray("out", nil, "write to the file, or for a site the folder, at `PATH`; may be repeated")
	s := newSettings(command, "record", "min_speedup", "max_regression", "against", "strict")
	call := reportCall{app: a}
	command.Flags().BoolVar(&call.all, "all", false, "report every campaign, as a site does unless some are picked")
	call.wanted = newFilter(command)
	command.RunE = func(_ *cobra.Command, names []string) error {
		all, err := destinations(*formats, *paths)
		if err != nil {
			return err
		}
		call.dir, call.names = s.recordDir(), names
		call.asked = campaign.Thresholds{MinSpeedup: s.text("min_speedup"), MaxRegression: s.text("max_regression"), Against: s.text("against"), Strict: s.isOn("strict")}
		var files []destination
		var ruled []*records.Entry
		for _, d := range all {
			if d.format != siteFormat {
				files = append(files, d)
			} else if ruled, err = call.writeSite(command.Context(), d.path); err != nil {
				return err
			}
		}
		if files != nil {
			if ruled, err = call.writeFiles(command.Context(), files); err != nil {
				return err
			}
		}
		return a.rulingError(ruled)
	}
	return command
}

func (call reportCall) writeFiles(ctx context.Context, files []destination) ([]*records.Entry, error) {
	picked, record, err := call.loadPicked(call.dir, call.pick)
	if err != nil {
		return nil, err
	}
	if err := call.rule(picked, record); err != nil {
		return nil, err
	}
	history := reports.NewHistory(record, call.ancestry(ctx))
	for _, d := range files {
		if err := call.deliver(d, history, picked, call.dir); err != nil {
			return nil, err
		}
	}
	return picked, nil
}

func (call reportCall) writeSite(ctx context.Context, out string) ([]*records.Entry, error) {
	defer debug.SetGCPercent(debug.SetGCPercent(200)) // each page is garbage at once, and little else is kept
	record, err := call.listRecord(call.dir)
	if err != nil {
		return nil, err
	}
	picked := record // a ladder whose cells were all refused leaves none, and still has a page
	if len(call.names) > 0 || call.wanted.isSet() {
		if picked, err = call.pick(record); err != nil {
			return nil, err
		}
		picked = slices.DeleteFunc(slices.Clone(record), func(e *records.Entry) bool { return !slices.Contains(picked, e) })
	}
	if err := call.rule(picked, record); err != nil {
		return nil, err
	}
	history := reports.NewHistory(picked, call.ancestry(ctx))
	if err := history.Site(ctx, out, call.dir); err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	call.note("Open " + filepath.Join(out, "index.html"))
	return picked, history.Steps(call.stderr, picked)
}

// ancestry asks the checkouts that hold the working folder and the record.
func (call reportCall) ancestry(ctx context.Context) reports.Ancestry {
	return func(commits []string) []string {
		here := revision.InOrder(ctx, "", commits)
		if len(here) == len(commits) {
			return here
		}
		return slices.MaxFunc([][]string{here, revision.InOrder(ctx, call.dir, commits)}, func(a, b []string) int { return len(a) - len(b) })
	}
}

func (call reportCall) pick(record []*records.Entry) ([]*records.Entry, error) {
	if !call.all && !call.wanted.isSet() {
		if len(call.names) > 0 || len(record) == 0 {
			return findCampaigns(record, call.names, call.dir)
		}
		picked := latestRun(record)
		if len(picked) < len(record) {
			call.note(fmt.Sprintf("Reporting the latest %d of %d campaigns. For others, name them, or give --last N or --all.", len(picked), len(record)))
		}
		return picked, nil
	}
	if len(call.names) > 0 {
		return nil, problem.BadInput("both ids and filters pick campaigns: give one or the other")
	}
	picked, err := call.wanted.apply(record)
	if err == nil && len(picked) == 0 {
		err = problem.BadInput("no campaign in %s is picked: see capbench record list", call.dir)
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
