package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/capbench/capbench/bench/internal/witness"
	"github.com/capbench/capbench/internal/tracing"
	"github.com/capbench/capbench/records"
)

// A counting is a leg under the witness. An arm has one, like a timed leg. If that shows no boundaries between its
// requests, a second does the warm-up alone, and the warm requests are what the first did beyond it.
type counting struct {
	repeat    int
	dir       string
	variables map[string]string

	first *counting // set in the second leg
	log   *witness.Log
	leg   witness.Leg
}

func (p *Plan) witnessWarmup() int { return max(*p.spec.Warmup, 1) }

// witnessJobs returns the first leg of each arm that has a witness.
func (p *Plan) witnessJobs() (jobs []legJob) {
	workload := &p.Campaign.Workloads[0]
	for _, arm := range p.arms {
		if arm.witnessed {
			counted := &counting{repeat: max(workload.Repeat, p.witnessWarmup()+1)}
			jobs = append(jobs, legJob{arm: arm, workload: workload, round: 1, counted: counted})
		}
	}
	return jobs
}

// witnessJobsLeft leaves out the arms whose launches have been counted.
func (r *run) witnessJobsLeft() []legJob {
	return slices.DeleteFunc(r.witnessJobs(), func(job legJob) bool {
		return slices.ContainsFunc(r.entry.Legs, func(leg records.Leg) bool {
			return leg.Arm == job.arm.Name && leg.Witness != nil && leg.Witness.Final && leg.Error == ""
		})
	})
}

// countLaunches comes last, when compilers' caches are warm.
func (r *run) countLaunches(ctx context.Context) error {
	for _, job := range r.witnessJobsLeft() {
		leg, err := r.runCounted(ctx, job)
		if err == nil && !leg.Witness.Final {
			r.total++
			job.round, job.counted = 2, &counting{repeat: r.witnessWarmup(), first: job.counted}
			_, err = r.runCounted(ctx, job)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runCounted lets an engine that fails only under the witness cost the count, and not the campaign.
func (r *run) runCounted(ctx context.Context, job legJob) (*records.Leg, error) {
	c := job.counted
	c.dir = filepath.Join(r.scratch, fmt.Sprintf("witness%d", len(r.entry.Legs)))
	c.variables = r.witnessVariables(job.arm, r.witness.paths[job.arm.witness()], c.dir)
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return nil, err
	}
	defer os.RemoveAll(c.dir)
	leg, err := r.runLeg(ctx, job)
	if leg != nil && ctx.Err() == nil {
		return leg, nil
	}
	return leg, err
}

// readWitness returns what the witness saw in a leg, and adds the device's work to the leg's trace.
func (r *run) readWitness(ctx context.Context, job legJob, leg *records.Leg, spoiled error) *records.Witness {
	if spoiled != nil {
		return &records.Witness{Unknown: "the leg did not finish", Final: true}
	}
	c := job.counted
	var err error
	if c.log, err = witness.Read(job.arm.witness(), c.dir); err != nil {
		return &records.Witness{Unknown: err.Error(), Final: true}
	}
	c.leg = witness.Leg{
		Generations: leg.Generations, Warmup: r.witnessWarmup(), MaxTokens: job.workload.MaxTokens, Concurrent: job.workload.Concurrency > 1,
	}
	seen := c.log.Totals()
	var decode *witness.Decode
	if c.first == nil {
		seen.Warm, decode = c.log.Warm(c.leg)
	} else {
		starts := len(r.runner(job.arm, job.workload.Concurrency, nil).Processes(r.ownRequest(job.arm)))
		decode = c.first.log.Beyond(c.log, c.first.leg, starts)
	}
	if decode == nil {
		return seen
	}
	seen.Profile, seen.Final = decode.Profile(), true
	if session := tracing.From(ctx); session != nil {
		session.Adopt(ctx, decode.Spans(), r.secrets.Hide)
	}
	return seen
}
