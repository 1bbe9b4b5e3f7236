package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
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
		Short: "Turn campaigns into Markdown, a site, a page, a picture or data: the latest run's, those named, or those that filters pick",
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

// rule holds each campaign to the thresholds. Among several, one that has nothing to be set against goes unchecked,
// as the first of a record must. That is an error only if it is so for all of them.
func (call reportCall) rule(picked, record []*records.Entry) (firstErr error) {
	ruled := false
	for _, entry := range picked {
		g, err := call.asked.Gate(entry, record, call.dir)
		if err == nil {
			entry.Ruling, ruled = g.Rule(entry), true
			continue
		}
		firstErr = cmp.Or(firstErr, err)
		entry.Ruling = g.Rule(entry)
		if !g.Strict && (entry.Ruling == nil || entry.Status() == records.Clean && entry.Superseded == nil) {
			why := records.Check{Gate: records.GateAgainst, Outcome: records.Unchecked, Detail: problem.Cause(err)}
			entry.Ruling = &records.Ruling{Outcome: records.Unchecked, Ratios: []records.Ratio{}, Checks: []records.Check{why}}
		} else if g.Strict {
			entry.Ruling.Outcome = records.Fail
			entry.Ruling.Checks = append(entry.Ruling.Checks, records.Check{Gate: records.GateAgainst, Outcome: records.Fail, Detail: problem.Cause(err)})
		}
	}
	if ruled {
		return call.failIfOneIsLost(picked, record)
	}
	return firstErr
}

// failIfOneIsLost keeps a gate from passing on older campaigns because the one that it was meant for cannot be read.
func (call reportCall) failIfOneIsLost(picked, record []*records.Entry) error {
	last := picked[len(picked)-1]
	byID := len(call.names) > 0 && !slices.ContainsFunc(call.names, func(name string) bool { return strings.EqualFold(name, recorded.Latest) })
	if last.Ruling == nil || byID {
		return nil
	}
	since := picked[0].ID
	if last.Campaign.Case != nil {
		since = min(since, last.Campaign.Case.Series)
	}
	lost, err := recorded.LostSince(call.dir, since, record)
	for _, id := range lost {
		detail := "campaign " + id + " is no older than those reported, but its first line is damaged or gone: restore the record from git, or name a campaign by its id"
		last.Ruling.Outcome = records.Fail
		last.Ruling.Checks = append(last.Ruling.Checks, records.Check{Gate: records.GateVerdict, Outcome: records.Fail, Detail: detail})
	}
	return err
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
