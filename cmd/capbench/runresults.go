package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// A result is a campaign that ran, and where it is kept: nowhere if record is "".
type result struct {
	*records.Entry
	record string
}

// runInto runs a plan into the record in dir, as a new campaign unless resumed names one. Without a dir, a
// comparison gets a temporary record, which is kept only if there is something to look into.
func runInto(ctx context.Context, plan *campaign.Plan, dir, resumed string) (r result, err error) {
	if dir == "" && plan.Campaign.Mode == records.Compare {
		if dir, err = os.MkdirTemp("", "capbench-compare-"); err != nil {
			return r, err
		}
		defer func() {
			if r.Entry == nil || r.Status() == records.Clean {
				r.record, err = "", cmp.Or(err, os.RemoveAll(dir))
			}
		}()
	}
	r.record = cmp.Or(dir, recorded.DefaultDir)
	writer, err := recorded.Create(r.record)
	if err != nil {
		return r, err
	}
	if resumed != "" {
		r.Entry, err = plan.Resume(ctx, writer, resumed)
	} else {
		r.Entry, err = plan.Run(ctx, writer)
	}
	return r, err
}

// format is how results are to be printed, or "" if that is no format.
func (s *settings) format() string {
	if s.isOn("json") {
		return "json"
	}
	return formatNamed(cmp.Or(s.text("format"), "text"))
}

func (a *app) printResults(results []result, format string, asList bool) error {
	type summary struct {
		reports.Summary
		Record string `json:"record,omitempty"`
	}
	var entries []*records.Entry
	var summaries []summary
	places := ""
	for _, r := range results {
		entries, summaries = append(entries, r.Entry), append(summaries, summary{reports.Summarize(r.Entry), r.record})
		if r.record != "" {
			places += fmt.Sprintf("\nRecorded as %s in %s", r.ID, reports.Printable(r.record))
		}
		if r.Status() == records.Incomplete && r.Campaign.Mode == records.Run {
			places += "\nFinish it with: " + resumeCommand(r)
		}
	}
	switch {
	case format == "md": // stdout has only what is to be pasted
		if places != "" {
			a.note(places[1:])
		}
		return reports.Markdown(a.stdout, entries)
	case format == "json" && asList:
		return a.printJSON(summaries)
	case format == "json":
		return a.printJSON(summaries[0])
	case places != "":
		places += "\n"
	}
	return cmp.Or(a.printCampaigns(entries), a.print(places))
}

func gateError(results []result) error {
	for _, r := range results {
		if r.Status() != records.Clean || r.Ruling.Failed() {
			return errGateFailed
		}
	}
	return nil
}
