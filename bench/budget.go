package bench

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// The battery fits its budget by giving each leg an allowance. The first arm to run a workload gets as far as that
// lets it, and the others are then asked for no more than it did.

// mostTurns keeps one slow workload from starving the rest: it gets at most a third of the time that is left.
const mostTurns = 3

// lastShare is how much of the budget the workloads may use, since the last leg must still end.
const lastShare = 0.95

// An allowance is what a leg of the battery may take.
type allowance struct {
	within   time.Duration // from when the engine is ready, after which it is given nothing new
	deadline time.Time     // at which it is stopped

	// If why is set, the leg does only so many of the first prompts, which may be none.
	prompts int
	why     string
}

func (a *allowance) skips() bool { return a != nil && a.why != "" && a.prompts == 0 }

func (p *Plan) budget() time.Duration { return *p.spec.Budget }

func (r *run) outOfBudget() string {
	return fmt.Sprintf("it did not fit the budget of %v (--budget)", r.budget())
}

// at returns when a share of the budget is spent.
func (r *run) at(share float64) time.Time {
	return r.began.Add(time.Duration(share * float64(r.budget())))
}

// until is at, but once a gate has failed it keeps half of the budget for shrinking.
func (r *run) until(share float64) time.Time {
	if half := r.at(0.5); share > 0.5 && time.Now().After(half) && r.shrinks() && r.hasFailed() {
		return half
	}
	return r.at(share)
}

func (r *run) hasFailed() bool {
	return slices.ContainsFunc(verdict.Judge(&r.Campaign, r.entry.Legs).Checks, records.Check.Failed)
}

// allow returns a job with its allowance, if it is one of the battery's. turns is how many workloads, this among them,
// are to end by the deadline.
func (r *run) allow(job legJob, deadline time.Time, turns int) legJob {
	if !r.budgeted[job.workload.Name] {
		return job
	}
	left, pace := time.Until(deadline), r.paceOf(job.arm)
	if !r.goesOn(job) {
		left -= pace.startup
	}
	a := &allowance{within: left / time.Duration(min(turns, mostTurns)), deadline: deadline}
	for _, earlier := range r.entry.Legs {
		if earlier.Workload != job.workload.Name || !earlier.Ordinary() || job.round > 1 {
			continue
		}
		a.within = left // what one arm has done is of no use until the others have
		if earlier.LeftOut != "" && earlier.Error == "" && len(earlier.Generations) < len(job.workload.Prompts) {
			a.prompts, a.why = len(earlier.Generations), earlier.LeftOut
		}
	}
	first := pace.token * time.Duration(job.workload.TokensFor(0))
	a.within = max(a.within, 2*first)
	if keys := r.willIgnore(job); keys != nil {
		a.prompts, a.why = 0, notEchoed(keys)
	} else if left <= first && !a.skips() {
		a.prompts, a.why = 0, r.outOfBudget()
	}
	job.allowance = a
	return job
}

func notEchoed(keys []string) string {
	return "the engine did not echo " + strings.Join(keys, " or ") + " in its results"
}

// willIgnore returns the keys that a job needs, and that its arm has already been seen to ignore.
func (r *run) willIgnore(job legJob) []string {
	if r.ignored[job.arm.Name] == nil {
		return nil
	}
	request, _ := r.request(job.arm, job.workload) // the workload has been checked
	silent := make([]protocol.Result, len(request.Prompts))
	for i := range silent {
		silent[i].Prompt = i
	}
	keys := slices.DeleteFunc(request.Ignored(silent), func(key string) bool { return !slices.Contains(r.ignored[job.arm.Name], key) })
	if len(keys) == 0 {
		return nil
	}
	return keys
}

// A pace is how long an arm takes. It is zero until it has finished a leg.
type pace struct{ startup, token time.Duration }

func (r *run) paceOf(arm *plannedArm) pace {
	for _, leg := range r.entry.Legs {
		if leg.Arm != arm.Name || leg.Error != "" || len(leg.Generations) == 0 {
			continue
		}
		decoding, tokens := 0.0, 0
		for _, g := range leg.Generations {
			decoding, tokens = decoding+g.DecodeSeconds/float64(max(g.Concurrency, 1)), tokens+max(len(g.Tokens), g.TokenCount, 2)
		}
		return pace{startup: seconds(max(leg.Seconds-decoding, 0)), token: seconds(decoding / float64(tokens))}
	}
	return pace{}
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

// longest returns far more than a sound engine can be silent for during a workload: it may read a wave's prompts no
// faster than it decodes, and report nothing before the last answer.
func (p pace) longest(workload *records.Workload) time.Duration {
	answers, mostPrompts := 0, 0
	for _, wave := range workload.Waves() {
		prompts := 0
		for i := wave.From; i < wave.To; i++ {
			prompts, answers = prompts+workload.Prompts[i].Size(), answers+workload.Repeat*workload.TokensFor(i)
		}
		mostPrompts = max(mostPrompts, prompts)
	}
	return 3*p.startup + p.token*time.Duration(answers/max(workload.Concurrency/4, 1)+mostPrompts)
}

var errOutOfBudget = errors.New("the budget ran out")
