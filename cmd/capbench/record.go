package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func (a *app) recordCommand() *cobra.Command {
	command := &cobra.Command{Use: "record", Short: "List, show, withdraw, merge and verify recorded campaigns", Args: cobra.NoArgs}
	command.RunE = func(*cobra.Command, []string) error { return command.Help() }
	command.AddCommand(a.listCommand(), a.showCommand(), a.verifyCommand(), a.supersedeCommand(), a.mergeCommand())
	return command
}

func (s *settings) recordDir() string { return cmp.Or(s.text("record"), recorded.DefaultDir) }

func (a *app) listCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "list", Short: "List the campaigns, oldest first", Args: cobra.NoArgs,
		Example: "  capbench record list --model qwen3 --device h100 --current\n  capbench record list --verdict failed --since 7d",
	}
	s := newSettings(command, "record", "json")
	wanted := newFilter(command)
	command.RunE = func(*cobra.Command, []string) error {
		entries, err := a.listRecord(s.recordDir())
		if err != nil {
			return err
		}
		if entries, err = wanted.apply(entries); err != nil {
			return err
		}
		if !s.isOn("json") {
			return a.print(reports.List(entries).String())
		}
		return a.printSummaries(entries)
	}
	return command
}

// printSummaries prints a JSON list with a campaign on each line, and never holds more than one of them as text.
func (a *app) printSummaries(entries []*records.Entry) error {
	out, separator := bufio.NewWriter(a.stdout), "\n"
	fmt.Fprint(out, "[")
	for _, entry := range entries {
		text, err := json.Marshal(reports.Summarize(entry))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s%s", separator, text)
		separator = ",\n"
	}
	fmt.Fprint(out, "\n]\n")
	return out.Flush()
}

func (a *app) showCommand() *cobra.Command {
	command := &cobra.Command{Use: "show [ID]", Short: "Show a campaign: the latest, or the one whose id starts or ends with ID", Args: cobra.MaximumNArgs(1)}
	s := newSettings(command, "record", "json")
	command.RunE = func(_ *cobra.Command, args []string) error {
		entries, err := a.loadCampaigns(s.recordDir(), args)
		if err != nil {
			return err
		}
		if !s.isOn("json") {
			return a.printCampaigns(entries)
		}
		return a.printJSON(struct {
			reports.Summary
			Campaign records.Campaign `json:"campaign"`
			Legs     []records.Leg    `json:"legs"`
		}{reports.Summarize(entries[0]), entries[0].Campaign, entries[0].Legs})
	}
	return command
}
