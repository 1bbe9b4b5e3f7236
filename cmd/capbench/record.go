package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func (a *app) recordCommand() *cobra.Command {
	command := &cobra.Command{Use: "record", Short: "Read and keep the history of campaigns", Args: cobra.NoArgs}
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

// listRecord returns every campaign without its legs, and warns of damaged lines.
func (a *app) listRecord(dir string) ([]*records.Entry, error) {
	entries, damaged, err := records.List(dir)
	recorded.Warn(a.note, damaged)
	return entries, recorded.Explain(dir, err)
}

// loadCampaigns returns the campaigns that names pick, whole. Without names it returns the latest.
func (a *app) loadCampaigns(dir string, names []string) ([]*records.Entry, error) {
	picked, _, err := a.loadPicked(dir, func(all []*records.Entry) ([]*records.Entry, error) { return findCampaigns(all, names, dir) })
	return picked, err
}

// loadPicked returns the campaigns that pick chooses, whole, and all the record's without their legs.
func (a *app) loadPicked(dir string, pick func(all []*records.Entry) ([]*records.Entry, error)) (picked, all []*records.Entry, err error) {
	all, damaged, err := records.List(dir)
	if err != nil {
		return nil, nil, recorded.Explain(dir, err)
	}
	defer func() { recorded.Warn(a.note, damaged) }()
	if picked, err = pick(all); err != nil {
		return nil, nil, err
	}
	ids := make([]string, len(picked))
	for i, entry := range picked {
		ids[i] = entry.ID
	}
	picked, more, err := records.Load(dir, ids...)
	damaged = append(damaged, more...)
	slices.SortStableFunc(damaged, func(a, b records.Damage) int { return a.Line - b.Line })
	damaged = slices.Compact(damaged)
	if err == nil && len(picked) == 0 {
		err = errors.New("it was rewritten while it was being read")
	}
	return picked, all, recorded.Explain(dir, err)
}

func findCampaigns(all []*records.Entry, names []string, dir string) ([]*records.Entry, error) {
	if len(names) == 0 {
		names = []string{recorded.Latest}
	}
	found := make([]*records.Entry, len(names))
	for i, name := range names {
		var err error
		if found[i], err = recorded.Find(all, name, dir); err != nil {
			return nil, err
		}
	}
	return found, nil
}
