package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func (a *app) supersedeCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "supersede ID [--by ID] --why TEXT", Short: "Withdraw a campaign's figures, or name another that replaces them", Args: cobra.ExactArgs(1),
		Example: "  capbench record supersede 3fa9c1d2 --by last --why \"the text was gibberish\"\n" +
			"  capbench record supersede 3fa9c1d2 --why \"another job shared the card\"",
	}
	s := newSettings(command, "record", "json")
	by := command.Flags().String("by", "", "the `ID` of the campaign that replaces it (default: none, which withdraws it)")
	why := command.Flags().String("why", "", "the reason, as `TEXT` that every report of the campaign will show")
	command.RunE = func(_ *cobra.Command, names []string) error {
		if strings.TrimSpace(*why) == "" {
			return problem.BadInput("--why is missing: say why the figures must not be used")
		}
		if command.Flags().Changed("by") {
			names = append(names, *by)
		}
		entry, err := a.supersede(s.recordDir(), names, strings.TrimSpace(*why))
		switch {
		case err != nil:
			return err
		case s.isOn("json"):
			return a.printJSON(reports.Summarize(entry))
		case entry.Superseded.By == "":
			return a.print(fmt.Sprintf("Withdrew %s\n", entry.ID))
		}
		return a.print(fmt.Sprintf("Superseded %s by %s\n", entry.ID, entry.Superseded.By))
	}
	return command
}

// supersede takes the name of a campaign and, if it has one, of its successor.
func (a *app) supersede(dir string, names []string, why string) (*records.Entry, error) {
	entries, err := a.loadCampaigns(dir, names)
	if err != nil {
		return nil, err
	}
	old, next := entries[0], &records.Supersession{Why: why, Time: time.Now().UTC()}
	if len(names) > 1 {
		successor := entries[len(entries)-1]
		// Since a successor must be current, no chain of them can lead back to its start.
		next.By = successor.ID
		if next.By == old.ID {
			return nil, problem.BadInput("%s cannot supersede itself: give --by another campaign, or leave it out to withdraw this one", old.ID)
		}
		if successor.Superseded != nil {
			return nil, problem.BadInput("--by %s is itself superseded or withdrawn: name a current campaign", next.By)
		}
	}
	if before := old.Superseded; before != nil {
		if before.By == next.By && before.Why == next.Why {
			return old, nil
		}
		if !next.Time.After(before.Time) { // the latest counts, and another host's clock may be ahead
			next.Time = before.Time.Add(time.Second)
		}
	}
	writer, err := recorded.Create(dir)
	if err != nil {
		return nil, err
	}
	old.Superseded = next
	return old, writer.Append(records.Line{Kind: records.KindSupersede, ID: old.ID, Seq: old.NextSeq, Supersede: next})
}
