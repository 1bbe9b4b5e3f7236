package bench

import (
	"cmp"
	"slices"
	"sort"

	"github.com/capbench/capbench/bench/internal/shrink"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// A failure is a check that failed, and where.
type failure struct {
	records.Check
	workload *records.Workload
	prompts  int // how many of its first it took
	hung     bool
}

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
				// A campaign file cannot have a client leave.
				return f, !slices.ContainsFunc(workload.Prompts[:f.prompts], func(p records.Prompt) bool { return p.Leave })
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

// starts returns ever more of what led up to the failure: its wave, its workload so far, the whole of that, and all that
// its process had done. The last is for a fault that only some processes have.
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
	if f.workload.Repeat == 1 && f.workload.Concurrency <= 1 { // later requests cannot have had a part in it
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
