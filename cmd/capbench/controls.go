package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/internal/engine/check/faults"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func (a *app) controlsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "controls",
		Short: "Plant known capture bugs in the built-in engine, and show that each is caught",
		Args:  cobra.NoArgs,
	}
	s := newSettings(command, "device", "timeout", "python", "json")
	only := command.Flags().StringSlice("only", nil, "run only these `CONTROLS`: "+strings.Join(proof.ControlNames(), ", "))
	command.RunE = func(*cobra.Command, []string) error {
		campaigns, err := s.campaigns(nil)
		if err != nil {
			return err
		}
		if len(*only) == 0 {
			*only = proof.ControlNames()
		}
		controls, err := proof.RunControls(command.Context(), a.rig(campaigns[0]), *only)
		if errors.Is(err, proof.ErrFalseAlarm) {
			a.note(fmt.Sprintf("capbench: %v\nRun capbench compare --model %s on this device to see why.", err, controlModel))
			return errGateFailed
		}
		if err != nil {
			return err
		}
		return a.printControls(controls, s.isOn("json"))
	}
	return command
}

// controlModel is small, since the faults do not depend on size, and seeded, so that every token depends on all before.
const (
	controlModel   = "seeded:tiny"
	recurrentModel = "seeded:tiny-hybrid"
)

// No control needs a longer prompt, or more fresh processes, than these.
const (
	controlPrompt    = 256
	controlProcesses = 5
)

// rig runs trials as real comparisons, each in a record of its own that is then thrown away.
func (a *app) rig(base campaign.Campaign) proof.Rig {
	return func(ctx context.Context, trial proof.Trial) (*records.Entry, error) {
		c, captured := base, bench.Arm{Name: string(capture.Captured)}
		if trial.Fault != "" && trial.Fault != string(faults.HiddenWait) {
			captured.HostFree = records.HostFreeAny // planting a fault may take a wait, which must not be what gives it away
		}
		if trial.RoundHead {
			captured.Head, captured.Match = "bf16", records.MatchNearTie
			c.MeanKL, c.MaxKL = new(100.0), new(100.0) // only the rule for ties is to see what hides behind one
		}
		c.Model, c.Arms = controlModel, []bench.Arm{{Name: string(capture.Default)}, captured}
		if trial.Recurrent {
			c.Model = recurrentModel
		}
		if trial.Prompts != nil {
			c.Prompts, c.MaxTokens = trial.Prompts, &trial.MaxTokens
		}
		if trial.Prompts != nil && trial.Prompts[0].Request != "" {
			c.Model, c.MaxTokens = decide.DefaultModel, nil
		} else {
			c.LongestPrompt, c.Processes = new(controlPrompt), new(controlProcesses)
		}
		env, err := a.environment(onlyNotes{newProgress(a)})
		if err != nil {
			return nil, err
		}
		plan, err := c.Prepare(ctx, records.Compare, planting(trial.Fault, env))
		if err != nil {
			return nil, err
		}
		defer plan.Close()
		plan.FailFast = true
		if trial.Prompts != nil {
			plan.Campaign.Workloads = plan.Campaign.Workloads[:1]
		}
		a.note(fmt.Sprintf("Comparing on %s with %s planted", plan.Campaign.Device.Name, cmp.Or(trial.Fault, "nothing")))
		r, err := runInto(ctx, plan, "", "")
		if err == nil && r.record != "" {
			err = os.RemoveAll(r.record)
		}
		return r.Entry, err
	}
}

// planting returns env with a fault, if one is named, in its built-in captured arm.
func planting(fault string, env bench.Environment) bench.Environment {
	healthy := env.Engine
	env.Engine = func(arm bench.Arm) []string {
		if fault == "" || arm.Loop != string(capture.Captured) {
			return healthy(arm)
		}
		return append(healthy(arm), "--plant", fault)
	}
	return env
}

// onlyNotes leaves out the hundreds of short legs that the controls take.
type onlyNotes struct{ *progress }

func (onlyNotes) Leg(int, int, string) {}

func (a *app) printControls(controls []proof.Control, asJSON bool) (err error) {
	if asJSON {
		err = a.printJSON(controls)
	} else {
		table := reports.Table{Header: []string{"control", "result", "by"}}
		table.Add("nothing planted", "passed", "")
		for _, c := range controls {
			switch {
			case c.NotRun != "":
				table.Add(c.Name, "not run", c.NotRun)
			case c.Caught:
				table.Add(c.Name, "caught", c.By)
			default:
				table.Add(c.Name, "MISSED", "")
			}
		}
		err = a.print(table.String())
	}
	if slices.ContainsFunc(controls, func(c proof.Control) bool { return !c.Caught && c.NotRun == "" }) {
		return cmp.Or(err, errGateFailed)
	}
	return err
}
