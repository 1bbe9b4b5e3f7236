package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/capbench/capbench/bench/internal/witness"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/records"
)

// A witnessLibrary is compiled once for a plan, if any arm wants it.
type witnessLibrary struct {
	dir, path string
	err       error
}

func (l *witnessLibrary) build(ctx context.Context) error {
	if l.dir == "" && l.err == nil {
		if l.dir, l.err = os.MkdirTemp("", "capbench-witness-"); l.err == nil {
			dir, _ := filepath.Abs(l.dir) // the engine may have another working folder
			l.path, l.err = witness.Build(ctx, dir)
		}
	}
	return l.err
}

// wantsWitness is for an arm that does not say.
func (a *plannedArm) wantsWitness() bool {
	names, _ := devices.ParseNames(a.Device)
	switch {
	case a.Command == nil:
		return false
	case a.Device != "":
		return names[0].Kind == "cuda"
	case a.Preset != "":
		return a.preset().Device == "cuda"
	}
	return a.Replays != "" && witness.HasDriver()
}

func (p *Plan) chooseWitness(ctx context.Context, arm *plannedArm) error {
	switch {
	case !*cmp.Or(arm.Witness, new(arm.wantsWitness())):
	case arm.Server != nil && arm.Server.URL != "":
		arm.noWitness = "it cannot enter a server that is already up"
	case arm.Witness == nil && !witness.HasDriver():
		arm.noWitness = "this machine has no NVIDIA driver"
	case cmp.Or(arm.Env[witness.InjectionVariable], os.Getenv(witness.InjectionVariable)) != "" && !slices.Contains(arm.Unset, witness.InjectionVariable):
		arm.noWitness = witness.InjectionVariable + " already names another tool, and CUPTI takes one"
	case !p.env.DryRun && p.witness.build(ctx) != nil:
		arm.noWitness = p.witness.err.Error()
	default:
		arm.witnessed = true
	}
	return context.Cause(ctx)
}

// A counting is one leg's share in counting an arm's launches.
type counting struct {
	repeat    int
	dir       string
	variables map[string]string
}

// witnessJobs gives each arm two legs, one that only warms up and one that goes on. The engine says nothing of when
// it has loaded or captured, so what its warm repeats launch is the difference between them.
func (p *Plan) witnessJobs() (jobs []legJob) {
	workload := &p.Campaign.Workloads[0]
	cold := max(*p.spec.Warmup, 1)
	for _, arm := range p.arms {
		for i, repeat := range []int{cold, max(workload.Repeat, cold+1)} {
			if arm.witnessed {
				jobs = append(jobs, legJob{arm: arm, workload: workload, round: i + 1, counted: &counting{repeat: repeat}})
			}
		}
	}
	return jobs
}

// countLaunches comes last, when compilers' caches are warm and both legs start alike. An engine that fails only
// under the witness costs the count, not the campaign.
func (r *run) countLaunches(ctx context.Context) error {
	for _, job := range r.witnessJobsLeft() {
		job.counted.dir = filepath.Join(r.scratch, fmt.Sprintf("witness%d", len(r.entry.Legs)))
		job.counted.variables = witness.Variables(r.witness.path, job.counted.dir)
		if err := os.Mkdir(job.counted.dir, 0o700); err != nil {
			return err
		}
		if leg, err := r.runLeg(ctx, job); err != nil && (leg == nil || ctx.Err() != nil) {
			return err
		}
	}
	return nil
}

func (c *counting) read(spoiled error) *records.Witness {
	if spoiled != nil {
		return &records.Witness{Unknown: "the leg did not finish"}
	}
	return new(witness.Read(c.dir))
}
