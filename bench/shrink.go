package bench

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/capbench/capbench/bench/internal/shrink"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

const (
	// flakyProcesses finds a fault of one process in five all but once in 800 times.
	flakyProcesses = 30
	// chancyProcesses is how often a reproducer runs a case that may now and then pass.
	chancyProcesses = 3
)

func (p *Plan) shrinks() bool {
	c := &p.Campaign
	if c.Task == records.Forward || c.Simulated() || p.FailFast { // a forward has no requests to choose among
		return false
	}
	return *cmp.Or(p.spec.Shrink, new(c.Mode == records.Compare || c.Battery != nil))
}

// shrink looks for a small campaign that fails as this one did, for as long as the budget has time left.
func (r *run) shrink(ctx context.Context, v *records.Verdict, left time.Duration) error {
	f, found := r.locate(v)
	if !found {
		return nil
	}
	r.env.Progress.Note(fmt.Sprintf("Shrinking the failure, for up to %v", max(left, 0).Round(time.Second)))
	deadline, longest := time.Now().Add(left), time.Duration(0)
	// The last runs only confirm what was found, and are worth a little more than is left.
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(r.budget()/10))
	defer cancel()
	fails := func(arms []*plannedArm) func(shrink.Case) bool {
		return func(c shrink.Case) bool {
			began := time.Now()
			defer func() { longest = max(longest, time.Since(began)) }()
			return r.trial(ctx, f, r.specOf(f, c), arms)
		}
	}
	search := shrink.Search{
		Fails: fails(r.needed(f)), Confirms: fails(r.arms),
		OutOfTime: func() bool { return ctx.Err() != nil || time.Until(deadline) < 2*longest },
		Racy:      slices.ContainsFunc(r.arms, func(arm *plannedArm) bool { return arm.Server != nil }),
		Noisy:     f.Gate == records.GateSpeed || f.Gate == records.GateMemory && slices.ContainsFunc(r.entry.Legs, hasRoughMemory),
		Gradual:   f.Gate == records.GateMemory,
	}
	starts := r.starts(f)
	result, shown := search.Run(starts...)
	switch {
	case shown:
		v.Shrunk = result.Sentence(f.String())
	case search.OutOfTime():
		result.Case = starts[len(starts)-2]
		v.Shrunk = fmt.Sprintf("%s in workload %s. There was no time to shrink that, or to run the file.", f, f.workload.Name)
	default:
		v.Shrunk = fmt.Sprintf("%s in workload %s, but not when that was run again.", f, f.workload.Name)
		return nil
	}
	if result.Chancy {
		result.Processes = max(result.Processes, chancyProcesses)
	}
	path := filepath.Join(r.record.Dir(), "logs", r.entry.ID, "reproducer.yaml")
	if err := r.writeReproducer(path, r.specOf(f, result.Case), v.Shrunk); err != nil {
		return err
	}
	v.Reproducer = path
	return nil
}

func hasRoughMemory(leg records.Leg) bool { return leg.RoughMemory != "" }

// needed returns the arms without which the failure cannot show. Tokens and rough memory are judged against another.
func (r *run) needed(f failure) []*plannedArm {
	if f.Gate == records.GateMemory {
		return r.arms
	}
	return slices.DeleteFunc(slices.Clone(r.arms), func(arm *plannedArm) bool {
		return arm.Name != f.Arm && arm.Name != f.Baseline && (f.Gate != records.GateTokens || arm.index > 0)
	})
}

// specOf returns the campaign as it was given, with a case in place of its prompts and the battery.
func (r *run) specOf(f failure, c shrink.Case) Spec {
	given := r.given
	s := Spec{
		Task: r.spec.Task, Model: given.Model, Device: given.Device, Launch: given.Launch, Arms: given.Arms, Waivers: given.Waivers,
		Timeout: given.Timeout, Reset: given.Reset, BeforeLeg: given.BeforeLeg, AfterLeg: given.AfterLeg, Lock: given.Lock,
		NearTie: given.NearTie, MeanKL: given.MeanKL, MaxKL: given.MaxKL, Disagreements: given.Disagreements,
		Prompts: c.Prompts, Battery: new(false), Shrink: new(false),
	}
	if c.Concurrency > 1 {
		s.Concurrency = &c.Concurrency
	}
	if c.Processes > 1 {
		s.Processes = &c.Processes
	}
	if !f.workload.Logits && s.Task == records.Generate { // asking for them may take an engine another way
		s.Logits = new(false)
	}
	if f.hung {
		const least = 3 * time.Second
		workload := records.Workload{Prompts: c.Prompts, Repeat: 1}
		s.Timeout = new(min(*r.spec.Timeout, (least + r.paceOf(r.arm(f.Arm)).longest(&workload)).Round(time.Second)))
	}
	return s
}

// trial runs a comparison of some of the arms in a record that is thrown away, and reports whether it fails alike.
func (r *run) trial(ctx context.Context, f failure, spec Spec, arms []*plannedArm) bool {
	plan := *r.Plan
	plan.given, plan.spec = spec, spec.withDefaults(false)
	plan.DumpDir, plan.env.Progress, plan.budgeted, plan.reference = "", silent{}, map[string]bool{}, nil
	plan.arms, plan.Campaign.Arms = nil, nil
	investigated := map[string]bool{} // so that none is
	for i, arm := range arms {
		copied, described := *arm, r.Campaign.Arms[arm.index]
		copied.index = i
		copied.witnessed = arm.witnessed && arm.Name == f.Arm && f.Gate == records.GateReplays
		described.Witness = copied.witnessed
		plan.arms, plan.Campaign.Arms = append(plan.arms, &copied), append(plan.Campaign.Arms, described)
		investigated[arm.Name] = true
	}
	c := &plan.Campaign
	c.Mode, c.Battery, c.Order, c.Looks = records.Compare, nil, nil, nil
	c.Workloads, c.Skipped, c.Reference = nil, nil, nil
	if plan.planWorkloads(false, false) != nil {
		return false
	}
	c.Workloads = c.Workloads[:1] // decisions need no sizing again
	record, err := records.Create(filepath.Join(r.scratch, "trials"))
	if err != nil {
		return false
	}
	trial := plan.newRun(record, &records.Entry{ID: records.NewID(time.Now()), Campaign: *c}, r.scratch)
	trial.investigated = investigated
	_ = trial.runWorkloads(ctx) // the verdict has it
	return ctx.Err() == nil && f.isIn(verdict.Judge(c, trial.entry.Legs))
}
