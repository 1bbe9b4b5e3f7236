package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/relay"
	"github.com/capbench/capbench/records"
)

// An invocation is what run or compare was asked for.
type invocation struct {
	*settings
	mode    records.Mode
	args    []string // the campaign file, if there is one
	dump    string
	resumed []*records.Entry // the campaign to finish, and those of the other cases of its run
}

func (call invocation) isDryRun() bool {
	dry, _ := call.command.Flags().GetBool("dry-run") // a command without the flag has none
	return dry
}

// A readyCase is one case of a campaign file, prepared.
type readyCase struct {
	*campaign.Plan
	record  string
	resumed string // the id that it goes on from
}

// runCampaigns prepares every case before it runs any, so that a mistake in the last does not cost a night.
func (a *app) runCampaigns(ctx context.Context, call invocation) error {
	campaigns, err := call.campaigns(call.args)
	if err != nil {
		return err
	}
	if !slices.Contains([]string{"text", "md", "json"}, call.format()) {
		return problem.BadInput("--format is %.60q: give text, md or json, and for the others see capbench report", call.text("format"))
	}
	hasCases := campaigns[0].Label != ""
	if err := call.checkCases(len(campaigns), hasCases); err != nil {
		return err
	}
	progress := newProgress(a)
	defer progress.clear()
	cases, series := make([]readyCase, len(campaigns)), records.NewID(time.Now())
	if call.resumed != nil && hasCases {
		series = call.resumed[0].Campaign.Case.Series
	}
	for i, c := range campaigns {
		if cases[i], err = a.prepareCase(ctx, call, c, i, progress); err != nil {
			if hasCases {
				err = fmt.Errorf("%s: %w", c.Label, err)
			}
			if len(call.args) > 0 {
				err = fmt.Errorf("%s: %w", call.args[0], err)
			}
			return err
		}
		defer cases[i].Close()
		if hasCases {
			cases[i].Campaign.Case = &records.Case{Series: series, Index: i}
		}
	}
	if call.isDryRun() {
		return a.printDryRun(cases, call.format() == "json", hasCases)
	}
	if call.dump != "" {
		if err := os.MkdirAll(call.dump, 0o777); err != nil {
			return problem.BadInput("--dump: %w: choose a folder that you can write to", err)
		}
	}
	return a.runCases(ctx, call.settings, cases, hasCases, progress)
}

func (a *app) prepareCase(ctx context.Context, call invocation, c campaign.Campaign, index int, progress *progress) (ready readyCase, err error) {
	env, err := a.environment(progress)
	if err != nil {
		return ready, err
	}
	env.Command, env.DryRun = call.withVariables(env.Command), call.isDryRun()
	var host *records.LadderHost
	if path, _ := call.command.Flags().GetString(relay.OriginFlag); path != "" { // a command without the flag has none
		origin, err := relay.ReadOrigin(path)
		if err != nil {
			return ready, err
		}
		env.Command, host = origin.Command, &origin.Ladder
	}
	if call.resumed != nil { // a case that starts only now belongs to the same run
		env.Command = call.resumed[0].Campaign.Command
	}
	if ready.Plan, err = c.Prepare(ctx, call.mode, env); err != nil {
		return ready, err
	}
	ready.DumpDir, ready.record, ready.Campaign.LadderHost = call.dump, c.Record, host
	if entry := call.resumedCase(index); entry != nil {
		ready.resumed, err = entry.ID, ready.CanResume(entry)
	}
	if err != nil {
		_ = ready.Close()
	}
	return ready, err
}

func (a *app) runCases(ctx context.Context, s *settings, cases []readyCase, hasCases bool, progress *progress) (err error) {
	ctx, finishTrace, err := a.startTracing(ctx, s)
	if err != nil {
		return err
	}
	defer finishTrace(&err)
	var results []result
	var stopped error
	for i := 0; i < len(cases) && ctx.Err() == nil; i++ {
		c := cases[i]
		progress.begin(&c.Campaign, c.resumed)
		r, err := runInto(ctx, c.Plan, c.record, c.resumed)
		stopped = errors.Join(stopped, err)
		if r.Entry != nil {
			r.Ruling, results = c.Gate.Rule(r.Entry), append(results, r)
		} else if c.resumed != "" {
			break // whoever is still running it will go on to the later cases
		}
	}
	progress.clear()
	if len(results) < len(cases) {
		stopped = cmp.Or(stopped, context.Cause(ctx))
	}
	if len(results) == 0 {
		return stopped
	}
	return cmp.Or(a.printResults(results, s.format(), hasCases), stopped, gateError(results))
}
