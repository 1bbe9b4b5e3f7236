package bench

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/bench/internal/witness"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// A keptServer is the one server that stays up from leg to leg. Two would not fit on a card.
type keptServer struct {
	arms.Keeper
	inUse     bool // legs go to it, and not to a process of their own
	arm       *plannedArm
	processes []arms.Process
	firstLeg  int
	tally     *witness.Tally // nil unless the witness counts for it
}

// canShareServers reports whether each arm can do the battery in one process. Whatever must happen between two
// processes, or can be read only at the end of one, needs one for each leg.
func (p *Plan) canShareServers() bool {
	apart := func(arm *plannedArm) bool {
		return arm.Server == nil || arm.Patterns != nil && arm.Patterns.Replays != ""
	}
	return !slices.ContainsFunc(p.arms, apart) && !p.spec.Reset && p.spec.BeforeLeg == nil && p.spec.AfterLeg == nil
}

func isShared(workload *records.Workload) bool {
	return workload.Processes == 1 && workload.Name != "processes"
}

// beginsLatePart reports whether a workload is the first of those that tell less for their time.
func beginsLatePart(workload *records.Workload) bool { return workload.Name == "long" }

// sharedOrder has the first arm last, so that it is still up when the others' answers are fed to it.
func (p *Plan) sharedOrder() []*plannedArm { return slices.Concat(p.arms[1:], p.arms[:1]) }

// nextShared returns the first of the workloads that the server of the job before can do, or else the very first.
// To spare a start, none of the late part goes before one of the early.
func (p *Plan) nextShared(before legJob, workloads []*records.Workload) int {
	if late := slices.IndexFunc(workloads, beginsLatePart); late > 0 {
		workloads = workloads[:late]
	}
	return max(0, slices.IndexFunc(workloads, func(workload *records.Workload) bool {
		return before.workload != nil && reflect.DeepEqual(p.processesOf(before), p.processesOf(legJob{arm: before.arm, workload: workload}))
	}))
}

func (p *Plan) processesOf(job legJob) []arms.Process {
	request := protocol.Request{Arm: job.arm.toldName(), Model: job.arm.Model, Device: job.arm.place.told, MaxTokens: job.workload.MaxTokens, Repeat: job.workload.Repeat}
	return p.runnerFor(job, nil, nil, nil).Processes(request)
}

// runShared takes each arm in turn through all the workloads for which a fresh process is not the point.
func (r *run) runShared(ctx context.Context) error {
	r.kept.inUse = true
	defer func() {
		r.kept.Stop()
		r.kept.inUse = false
	}()
	share := 0.75 // the rest is for looking into differences, and for fresh processes
	if slices.ContainsFunc(r.arms, func(arm *plannedArm) bool { return arm.Match != records.MatchIdentical }) {
		share = 0.5 // arms that part run most of it again
	}
	for i, arm := range r.sharedOrder() {
		turns := float64(len(r.arms) - i)
		if i == 0 && turns > 1 {
			turns += 0.5 // an eager arm needs longer for the same work
		}
		deadline := time.Now().Add(time.Duration(float64(time.Until(r.until(share))) / turns))
		job := legJob{arm: arm, round: 1}
		for left := r.sharedLeft(arm); len(left) > 0; left = r.sharedLeft(arm) {
			job.workload = left[r.nextShared(job, left)]
			if err := r.attempt(ctx, r.allow(job, deadline, len(left))); err != nil {
				return err
			}
		}
	}
	if err := r.settleDoubts(); err != nil {
		return err
	}
	for _, arm := range r.arms {
		for _, workload := range slices.DeleteFunc(slices.Clone(r.untimed), func(w *records.Workload) bool { return !isShared(w) }) {
			if err := r.followUp(ctx, workload, arm); err != nil {
				return err
			}
		}
	}
	r.untimed = slices.DeleteFunc(r.untimed, isShared)
	return nil
}

func (r *run) sharedLeft(arm *plannedArm) []*records.Workload {
	return slices.DeleteFunc(slices.Clone(r.untimed), func(workload *records.Workload) bool {
		return !isShared(workload) || !workload.Runs(r.Campaign.Arms[arm.index]) || r.soundLegs(arm, workload) != nil || r.wasLeftOut(arm, workload)
	})
}

func (r *run) wasLeftOut(arm *plannedArm, workload *records.Workload) bool {
	return slices.ContainsFunc(r.entry.Legs, func(leg records.Leg) bool {
		doubted := slices.ContainsFunc(r.doubts, func(d doubt) bool { return d.leg.Number == leg.Number })
		return leg.Arm == arm.Name && leg.Workload == workload.Name && leg.Ordinary() && leg.LeftOut != "" &&
			(leg.Error == "" || doubted || verdict.NoArmCould(&r.Campaign, r.entry.Legs, &leg))
	})
}

// goesOn reports whether a job would find its server up.
func (r *run) goesOn(job legJob) bool {
	return r.kept.inUse && r.kept.IsUp() && r.kept.arm == job.arm && reflect.DeepEqual(r.kept.processes, r.processesOf(job))
}

// keeperFor stops a server that the job cannot use. It returns nil if the job is to have a process of its own.
// It adds to the variables that a new server is started with.
func (r *run) keeperFor(job legJob, leg *records.Leg, variables map[string]string) *arms.Keeper {
	switch {
	case !r.kept.inUse:
		return nil
	case r.goesOn(job):
		leg.ProcessOf = r.kept.firstLeg
	default:
		r.kept.Stop()
		r.kept.arm, r.kept.processes, r.kept.firstLeg = job.arm, r.processesOf(job), leg.Number
		r.kept.tally = r.startTally(job.arm, leg, variables)
	}
	return &r.kept.Keeper
}
