package bench

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

func (p *Plan) process(arm *plannedArm) arms.Process {
	process := arms.Process{Args: arm.Command, Env: arm.Env, Unset: arm.Unset, Dir: arm.Dir}
	if arm.isBuiltIn() {
		process.Args = p.env.Engine(arm.Arm)
	}
	return process
}

// runner returns what runs one leg of arm, with further variables for that leg alone.
func (p *Plan) runner(arm *plannedArm, concurrency int, variables map[string]string) arms.Runner {
	process := p.process(arm)
	process.Env = maps.Clone(process.Env)
	maps.Copy(process.Env, variables)
	if arm.Server != nil {
		return arms.Server{Process: process, Server: *arm.Server, Patterns: arm.Patterns, Concurrency: concurrency}
	}
	return arms.Command{Process: process, Patterns: arm.Patterns}
}

// runnerFor is runner for one job. watch and keeper may be nil.
func (p *Plan) runnerFor(job legJob, variables map[string]string, watch *arms.Watch, keeper *arms.Keeper) arms.Runner {
	concurrency := job.workload.Concurrency
	if job.script != nil {
		concurrency = 1
	}
	switch runner := p.runner(job.arm, concurrency, variables).(type) {
	case arms.Server:
		runner.Watch, runner.Keeper = watch, keeper
		// Each request that is not to hit the cache has a salt of its own.
		triesCache := p.Campaign.Battery != nil && !job.workload.Timed || slices.ContainsFunc(job.workload.Prompts, func(p records.Prompt) bool { return p.Cache })
		if off := job.arm.preset().CacheOff; off != "" && triesCache {
			runner.Args = slices.DeleteFunc(slices.Clone(runner.Args), func(arg string) bool { return arg == off })
		}
		return runner
	case arms.Command:
		runner.Watch = watch
		return runner
	default:
		return runner
	}
}

func (a *Arm) isScraped() bool { return arms.Command{Patterns: a.Patterns}.Scraped() }

// ownRequest returns what arm is asked for the campaign's own prompts, which have been checked.
func (p *Plan) ownRequest(arm *plannedArm) protocol.Request {
	request, _ := p.request(arm, &p.Campaign.Workloads[0])
	return request
}

// firstProcess returns the first that a leg of the campaign's own prompts starts. It has no Args if there is none.
func (p *Plan) firstProcess(arm *plannedArm) arms.Process {
	request := p.ownRequest(arm)
	request.Prompts = request.Prompts[:1]
	for _, process := range p.runner(arm, *p.spec.Concurrency, nil).Processes(request) {
		return process
	}
	return arms.Process{}
}

// equip gives an arm what its device and its preset bring.
func (p *Plan) equip(_ context.Context, arm *plannedArm) (err error) {
	if p.spec.Reset && !arm.place.canReset() {
		return problem.Refused("reset is set, but capbench cannot reset device %q: name a Tenstorrent card that it can open, "+
			"or reset it with a before_leg command", arm.Device)
	}
	var fatal []string
	if reporter, able := arm.device.(devices.FatalReporter); able {
		fatal = append(fatal, reporter.FatalPattern().String())
	}
	if arm.Patterns != nil && arm.Patterns.Fatal != "" {
		fatal = append(fatal, arm.Patterns.Fatal)
	}
	if fatal != nil {
		if arm.fatal, err = regexp.Compile("(?:" + strings.Join(fatal, ")|(?:") + ")"); err != nil {
			return problem.BadInput("arm %q: patterns.fatal: %w", arm.Name, err)
		}
	}
	return arm.preset().Install()
}
