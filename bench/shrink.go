package bench

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sort"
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

// A failure is a check that failed, and where.
type failure struct {
	records.Check
	workload *records.Workload
	prompts  int // how many of its first it took
	hung     bool
}

func (p *Plan) shrinks() bool {
	return p.Campaign.Task == records.Generate && !p.FailFast && !p.Campaign.Simulated() && *cmp.Or(p.spec.Shrink, new(p.Campaign.Mode == records.Compare || p.Campaign.Battery != nil))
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
		v.Shrunk = fmt.Sprintf("%s in workload %s. The budget left no time to shrink that, or to run the file.", f, f.workload.Name)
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

func (f failure) String() string {
	what := map[records.Gate]string{
		records.GateTokens: "is wrong", records.GateLogits: "drifts", records.GateReplays: "breaks its rule on replays",
		records.GateMemory: "leaks", records.GateSpeed: "misreports its time", records.GateLegs: "crashes",
	}[f.Gate]
	if f.hung && f.Gate == records.GateLegs {
		what = "hangs"
	}
	return f.Arm + " " + cmp.Or(what, "fails the "+string(f.Gate)+" gate")
}

func (f failure) isIn(v records.Verdict) bool {
	return slices.ContainsFunc(v.Checks, func(c records.Check) bool {
		return c.Failed() && c.Gate == f.Gate && (c.Arm == f.Arm || c.Gate == records.GateTokens)
	})
}

// locate costs no run: it judges parts of the evidence. A crash comes last, since what led up to it is quicker to show.
func (r *run) locate(v *records.Verdict) (failure, bool) {
	isArm := func(name string) bool {
		return slices.ContainsFunc(r.arms, func(arm *plannedArm) bool { return arm.Name == name })
	}
	failed := slices.DeleteFunc(slices.Clone(v.Checks), func(c records.Check) bool {
		return !c.Failed() || !isArm(c.Arm) || c.Baseline != "" && !isArm(c.Baseline)
	})
	order := []records.Gate{records.GateTokens, records.GateLogits, records.GateReplays, records.GateMemory, records.GateSpeed, records.GateLegs}
	slices.SortStableFunc(failed, func(a, b records.Check) int { return slices.Index(order, a.Gate) - slices.Index(order, b.Gate) })
	campaign := r.Campaign.With(r.entry.Legs)
	for _, check := range failed {
		for _, workload := range inOrderRun(campaign, r.entry.Legs) {
			f := failure{Check: check, workload: workload, hung: r.hung}
			f.prompts = r.fewestPrompts(f)
			if f.prompts > 0 {
				return f, true
			}
		}
	}
	return failure{}, false
}

func inOrderRun(campaign *records.Campaign, legs []records.Leg) (workloads []*records.Workload) {
	for _, leg := range legs {
		at := slices.IndexFunc(campaign.Workloads, func(w records.Workload) bool { return w.Name == leg.Workload })
		if !slices.Contains(workloads, &campaign.Workloads[at]) {
			workloads = append(workloads, &campaign.Workloads[at])
		}
	}
	return workloads
}

// fewestPrompts returns how many of a workload's first prompts, in whole waves, show the failure, or 0 if all do not.
func (r *run) fewestPrompts(f failure) int {
	waves := f.workload.Waves()
	shows := func(wave int) bool {
		alone := r.Campaign
		alone.Workloads = []records.Workload{*f.workload}
		if f.workload.Concurrency > 1 && !f.workload.Timed { // the rules for the first workload are others
			alone.Workloads = slices.Insert(alone.Workloads, 0, records.Workload{})
		}
		var legs []records.Leg
		for _, leg := range r.entry.Legs {
			if leg.Workload != f.workload.Name {
				continue
			}
			leg.Adds = nil
			if leg.Audits == nil && wave < len(waves)-1 {
				if wholeWaves(f.workload, &leg) >= waves[wave].To {
					leg.Error = ""
				}
				leg.Replays, leg.Generations = nil, slices.DeleteFunc(slices.Clone(leg.Generations), func(g records.Generation) bool { return g.Prompt >= waves[wave].To })
			}
			legs = append(legs, leg)
		}
		return f.isIn(verdict.Judge(&alone, legs))
	}
	if !shows(len(waves) - 1) {
		return 0
	}
	return waves[sort.Search(len(waves)-1, shows)].To
}

// starts returns ever more of what led up to the failure: its wave, its workload so far, and all that its process had
// done. The last is for a fault that only some processes have.
func (r *run) starts(f failure) []shrink.Case {
	waves := f.workload.Waves()
	from := waves[slices.IndexFunc(waves, func(w records.Wave) bool { return w.To == f.prompts })].From
	soFar := caseOf(f.workload, 0, f.prompts)
	flaky := caseOf(f.workload, from, f.prompts)
	flaky.Processes = flakyProcesses
	if f.workload.Processes > 1 {
		return []shrink.Case{flaky, flaky}
	}
	repeated := caseOf(f.workload, 0, len(f.workload.Prompts))
	repeated.Prompts = slices.Repeat(repeated.Prompts, f.workload.Repeat)
	if f.workload.Repeat == 1 {
		repeated = soFar
	}
	history := shrink.Case{Concurrency: repeated.Concurrency}
	for _, earlier := range r.sameProcess(f) {
		history.Prompts = append(history.Prompts, caseOf(earlier, 0, len(earlier.Prompts)).Prompts...)
		history.Concurrency = max(history.Concurrency, earlier.Concurrency)
	}
	history.Prompts = append(history.Prompts, repeated.Prompts...)
	history.Prompts = history.Prompts[max(0, len(history.Prompts)-maxPrompts):]
	return []shrink.Case{caseOf(f.workload, from, f.prompts), soFar, repeated, history, flaky}
}

// sameProcess returns the workloads that the failing arm's server had done before.
func (r *run) sameProcess(f failure) []*records.Workload {
	at := slices.IndexFunc(r.entry.Legs, func(leg records.Leg) bool { return leg.Arm == f.Arm && leg.Workload == f.workload.Name })
	if at < 0 || r.entry.Legs[at].ProcessOf == 0 {
		return nil
	}
	return inOrderRun(r.Campaign.With(r.entry.Legs), r.entry.Legs[r.entry.Legs[at].ProcessOf-1:at])
}

// caseOf gives each request all that it takes from its workload.
func caseOf(workload *records.Workload, from, to int) shrink.Case {
	c := shrink.Case{Prompts: slices.Clone(workload.Prompts[from:to]), Concurrency: workload.Concurrency}
	for i := range c.Prompts {
		prompt := &c.Prompts[i]
		prompt.MaxTokens, prompt.Wait = workload.TokensFor(from+i), prompt.Wait || i == 0 || workload.Concurrency <= 1
		if prompt.Length > 0 || prompt.Messages != nil {
			prompt.Text, prompt.IDs = "", nil
		}
	}
	return c
}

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
		Model: given.Model, Device: given.Device, Launch: given.Launch, Arms: given.Arms, Waivers: given.Waivers,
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
	if !f.workload.Logits { // asking for them may take an engine another way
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
	plan.spec, plan.DumpDir, plan.env.Progress, plan.budgeted = spec.withDefaults(false), "", silent{}, nil
	plan.given, plan.arms, plan.Campaign.Arms = spec, nil, nil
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
	own, err := plan.ownWorkload(false)
	if err != nil {
		return false
	}
	c.Workloads = []records.Workload{own}
	record, err := records.Create(filepath.Join(r.scratch, "trials"))
	if err != nil {
		return false
	}
	trial := plan.newRun(record, &records.Entry{ID: records.NewID(time.Now()), Campaign: *c}, r.scratch)
	trial.investigated = investigated
	_ = trial.runWorkloads(ctx) // the verdict has it
	return ctx.Err() == nil && f.isIn(verdict.Judge(c, trial.entry.Legs))
}
