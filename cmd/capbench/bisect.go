package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/bisect"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/revision"
	"github.com/capbench/capbench/records"
)

func (a *app) bisectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bisect GOOD BAD CAMPAIGN.yaml",
		Short: "Find the commit that changed the tokens, lost the replays or lost speed",
		Long: "Find the commit that changed the tokens, lost the replays or lost speed. Each commit is built in a work tree of\n" +
			"its own and set against GOOD in a paired campaign. The smallest file is:\n\n" +
			"  build: [make, engine]\n  command: [./engine]\n\n" +
			"Exit codes: 0 found, 1 BAD is no worse than GOOD, 2 bad input, 4 it is one of several commits.",
		Example: "  capbench bisect v1.2 main engine.yaml\n  capbench bisect HEAD~32 HEAD engine.yaml --equivalence 1% --json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 3 {
				return errors.New("give a good revision, a bad one and a campaign file, such as capbench bisect v1.2 main engine.yaml")
			}
			return nil
		},
	}
	s := newSettings(command, "preset", "device", "model", "prompts", "prompts_file", "prompts_count", "prompt_tokens", "chat", "seed",
		"max_tokens", "repeat", "warmup", "triples", "concurrency", "timeout", "reset",
		"witness", "equivalence", "near_tie", "lock", "name", "record", "json")
	command.Flags().Lookup("record").Usage = "keep the campaigns in the record in `DIR` (default: a new one in your cache)"
	command.Flags().Lookup("triples").Usage = "add `N` triples at a time to a commit's evidence (default 6)"
	command.RunE = func(_ *cobra.Command, args []string) error {
		b := &bisection{settings: s, progress: newProgress(a)}
		defer b.clear()
		return b.run(command.Context(), args[0], args[1], args[2])
	}
	return command
}

// A bisection is one call of bisect.
type bisection struct {
	*progress
	settings *settings
	repo     revision.Repo
	good     string
	record   string
	// fileIsSound is set once a campaign has run, after which bad input can only be a commit's fault.
	fileIsSound bool
}

func (b *bisection) run(ctx context.Context, goodName, badName, file string) error {
	campaigns, err := b.settings.campaigns([]string{file})
	if err != nil {
		return err
	}
	subjects, err := b.subjects(ctx, campaigns)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if b.good, err = b.repo.Resolve(ctx, goodName); err != nil {
		return fmt.Errorf("GOOD: %w", err)
	}
	bad, err := b.repo.Resolve(ctx, badName)
	if err != nil {
		return fmt.Errorf("BAD: %w", err)
	}
	b.record = campaigns[0].Record
	if b.record == "" {
		cache, err := revision.CacheDir()
		if err != nil {
			return err
		}
		b.record = filepath.Join(cache, "bisect", records.NewID(time.Now()))
	}
	result, err := bisect.Run(ctx, b.repo, b.good, bad, subjects)
	if err != nil {
		return err
	}
	return b.report(ctx, result)
}

// subjects returns each arm of each case, and finds the repository. The last arm is most often the one at stake.
func (b *bisection) subjects(ctx context.Context, campaigns []campaign.Campaign) (subjects []bisect.Subject, err error) {
	for _, c := range campaigns {
		pairs, err := c.AcrossRevisions("GOOD", "BAD")
		if err != nil {
			return nil, err
		}
		for i := len(pairs) - 1; i >= 0; i-- {
			if err := pairs[i].Validate(records.Run); err != nil {
				return nil, err
			}
			arm := pairs[i].Arms[1]
			if b.repo, _, err = revision.Find(ctx, cmp.Or(arm.Dir, c.Dir)); err != nil {
				return nil, err
			}
			subjects = append(subjects, bisect.Subject{
				Name: strings.TrimSpace(c.Label + " " + arm.Name),
				Try:  func(ctx context.Context, commit string) (bisect.Trial, error) { return b.try(ctx, c, i, commit) },
			})
		}
	}
	return subjects, nil
}

// try sets one arm at a commit against the same arm at the good one.
func (b *bisection) try(ctx context.Context, c campaign.Campaign, arm int, commit string) (trial bisect.Trial, err error) {
	pairs, _ := c.AcrossRevisions(b.good, commit) // it has been checked
	c.Spec, c.Thresholds = pairs[arm], campaign.Thresholds{}
	entry, err := b.runPair(ctx, c)
	failed, isBuild := errors.AsType[*revision.BuildError](err)
	switch {
	case ctx.Err() != nil:
		return trial, context.Cause(ctx)
	case isBuild && failed.Commit == commit:
		trial.Skip = failed.Error()
	case entry == nil && b.fileIsSound && errors.Is(err, fs.ErrInvalid): // as when it cannot even print its version
		trial.Skip = err.Error()
	case entry == nil || entry.Verdict == nil:
		return trial, err
	case err != nil && (len(entry.Legs) == 0 || entry.Legs[len(entry.Legs)-1].Arm != c.Arms[1].Name):
		return trial, problem.BadInput("GOOD does not run, so nothing can be set against it: name a commit that does, or correct the file: %w", err)
	default:
		b.fileIsSound = true
		trial = bisect.Read(entry)
		if err != nil {
			trial.Skip = err.Error()
		}
	}
	b.Note(fmt.Sprintf("%s, %s: %s", b.repo.Describe(ctx, commit), c.Arms[1].Name, trial))
	return trial, nil
}

func (b *bisection) runPair(ctx context.Context, c campaign.Campaign) (*records.Entry, error) {
	env, err := b.environment(b.progress)
	if err != nil {
		return nil, err
	}
	env.Command = b.settings.withVariables(env.Command)
	c.Record, b.began = b.record, time.Now()
	return c.Run(ctx, env)
}
