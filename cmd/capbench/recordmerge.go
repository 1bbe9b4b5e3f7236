package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// A mergeResult is what one other record added.
type mergeResult struct {
	From string `json:"from"`
	records.Merged
}

func (a *app) mergeCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "merge DIR...", Short: "Add other records' campaigns and logs to this one; a second time adds nothing", Args: cobra.MinimumNArgs(1),
		Example: "  scp -r gpu-host:benchmark-record /tmp/gpu-host && capbench record merge /tmp/gpu-host",
	}
	s := newSettings(command, "record", "json")
	command.RunE = func(_ *cobra.Command, sources []string) error {
		results, err := a.merge(s.recordDir(), sources)
		if err == nil && slices.ContainsFunc(results, func(r mergeResult) bool { return r.Conflicts != nil }) {
			err = errGateFailed
		}
		if s.isOn("json") && results != nil {
			return cmp.Or(a.printJSON(results), err)
		}
		text := ""
		for _, r := range results {
			text += fmt.Sprintf("Merged %s. New campaigns or additions: %d; lines: %d; logs: %d.\n", reports.Printable(r.From), r.Campaigns, r.Lines, r.Logs)
		}
		return cmp.Or(a.print(text), err)
	}
	return command
}

// merge finds every source before it changes anything.
func (a *app) merge(dir string, sources []string) (results []mergeResult, err error) {
	for i, source := range sources {
		if filepath.Base(source) == records.FileName {
			sources[i] = filepath.Dir(source)
		}
		if _, err := os.Stat(filepath.Join(sources[i], records.FileName)); err != nil {
			return nil, problem.BadInput("there is no record to merge in %s (%w): name the folder that holds %s", source, err, records.FileName)
		}
	}
	writer, err := recorded.Create(dir)
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		merged, err := writer.Merge(source)
		recorded.Warn(a.note, merged.Damaged)
		if err != nil {
			return results, fmt.Errorf("merging %s: %w", source, err)
		}
		if missing := merged.MissingLogs; missing != nil {
			a.note(fmt.Sprintf("capbench: warning: %s lacks %d of its logs, such as %s: copy them there and merge again", source, len(missing), missing[0]))
		}
		for _, id := range merged.Conflicts {
			a.note(fmt.Sprintf("capbench: %s was not merged from %s, where its lines differ: it was edited, or resumed in both places. See capbench record verify, on each.", id, source))
		}
		results = append(results, mergeResult{source, merged})
	}
	return results, nil
}
