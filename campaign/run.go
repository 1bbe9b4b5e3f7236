package campaign

import (
	"cmp"
	"context"
	"os"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/bench/gate"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/records"
)

// A Plan is a campaign that is ready to run, with the gate that its thresholds ask for.
type Plan struct {
	*bench.Plan
	Gate gate.Gate
}

// Prepare is [bench.Prepare] for the whole of a campaign. Close the plan afterwards.
func (c Campaign) Prepare(ctx context.Context, mode records.Mode, env bench.Environment) (*Plan, error) {
	if c.Python != "" { // the Tenstorrent backend looks for it there, in this process and in its legs
		if err := os.Setenv("CAPBENCH_PYTHON", c.Python); err != nil {
			return nil, err
		}
	}
	prepared, err := bench.Prepare(ctx, mode, c.Spec, env)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Plan: prepared}
	plan.Campaign.Params, plan.Campaign.PromptsFrom = c.Params, c.PromptsFrom
	if mode != records.Run {
		plan.Gate.Strict = c.Strict // the thresholds are of speed
		return plan, nil
	}
	if plan.Gate, err = c.gateFor(&plan.Campaign, cmp.Or(c.Record, recorded.DefaultDir), env.Progress); err != nil {
		_ = plan.Close()
		return nil, err
	}
	return plan, nil
}

// Run times the campaign into its record, as "capbench run" does. A failed gate is not an error: see the entry's
// status and its ruling. A campaign that stopped early returns its entry as well as the error.
func (c Campaign) Run(ctx context.Context, env bench.Environment) (*records.Entry, error) {
	plan, err := c.Prepare(ctx, records.Run, env)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	record, err := recorded.Create(cmp.Or(c.Record, recorded.DefaultDir))
	if err != nil {
		return nil, err
	}
	entry, err := plan.Run(ctx, record)
	if entry != nil {
		entry.Ruling = plan.Gate.Rule(entry)
	}
	return entry, err
}
