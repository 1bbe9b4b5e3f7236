package main

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/internal/secrets"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// resuming finds the campaign that --resume names, and fills in the file and flags that started it.
func (a *app) resuming(call invocation) (invocation, error) {
	name, _ := call.command.Flags().GetString("resume") // run has the flag
	if strings.TrimSpace(name) == "" || call.isDryRun() {
		return call, problem.BadInput("--resume takes a campaign's id, or last, and does not go with --dry-run: see capbench record list")
	}
	campaigns, err := call.campaigns(call.args)
	if err != nil {
		return call, err
	}
	dir := cmp.Or(campaigns[0].Record, recorded.DefaultDir)
	all, err := a.listRecord(dir)
	if err != nil {
		return call, err
	}
	entry, err := recorded.Find(all, name, dir)
	if err != nil {
		return call, err
	}
	ids := []string{entry.ID}
	for _, other := range all {
		if ours, theirs := entry.Campaign.Case, other.Campaign.Case; other != entry && ours != nil && theirs != nil && ours.Series == theirs.Series {
			ids = append(ids, other.ID)
		}
	}
	if call.resumed, _, err = records.Load(dir, ids...); err != nil {
		return call, recorded.Explain(dir, err)
	}
	if entry.Campaign.Mode != records.Run {
		return call, problem.BadInput("%s is a comparison, which cannot be resumed: run it again", entry.ID)
	}
	if len(call.args) == 0 { // whatever the file says, this is where the campaign is
		_ = call.command.Flags().Set("record", dir)
	}
	return call.withRecorded(entry)
}

// withRecorded takes the file, and each flag that is not given now, from the command that started a campaign.
func (call invocation) withRecorded(entry *records.Entry) (invocation, error) {
	then := runSettings(&cobra.Command{})
	flags, words := then.command.Flags(), entry.Campaign.Command
	if understood := len(words) > 0 && flags.Parse(words[1:]) == nil; !understood || flags.Arg(0) != "run" {
		return call, nil // it was started some other way, so all must be given again
	}
	for _, key := range then.keys {
		name := flagName(key)
		if flags.Changed(name) && !call.command.Flags().Changed(name) && !slices.Contains([]string{"json", "record", "trace"}, key) {
			for _, value := range then.values(key) {
				if strings.Contains(value, secrets.Hidden) {
					return call, problem.BadInput("the --%s of campaign %s had a secret, which the record does not keep: give that flag again", name, entry.ID)
				}
				_ = call.command.Flags().Set(name, value) // it has been parsed once
			}
		}
	}
	if call.prompts == nil {
		call.prompts = then.prompts
	}
	if file := flags.Arg(1); len(call.args) == 0 && file != "" {
		if _, err := os.Stat(file); err != nil {
			return call, problem.BadInput("campaign %s came from %s, which is not here: go to its folder, or give the file again", entry.ID, file)
		}
		call.args = []string{file}
	}
	return call, nil
}

// checkCases refuses to resume a campaign that is not among the file's.
func (call invocation) checkCases(count int, hasCases bool) error {
	for _, entry := range call.resumed {
		if c := entry.Campaign.Case; hasCases != (c != nil) || c != nil && (c.Index < 0 || c.Index >= count) {
			return problem.BadInput("cannot resume %s, since its recipe has changed: the file has other cases. Put them back, or start a new campaign", entry.ID)
		}
	}
	return nil
}

// resumedCase returns the campaign that a case goes on from, or nil if it has yet to start.
func (call invocation) resumedCase(index int) *records.Entry {
	for _, entry := range call.resumed {
		if entry.Campaign.Case == nil || entry.Campaign.Case.Index == index {
			return entry
		}
	}
	return nil
}

func resumeCommand(r result) string {
	words := []string{"capbench", "run", "--resume", r.ID}
	if r.record != recorded.DefaultDir {
		words = append(words, "--record", r.record)
	}
	return reports.ShellLine(words...)
}
