package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/bench/internal/conditions"
	"github.com/capbench/capbench/bench/internal/witness"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

const (
	// safeContext is how many positions any engine has room for.
	safeContext = 256
	// mostModels is how many of a server's further models get a workload.
	mostModels = 32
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

// startTally has the witness count for a server that must replay, and has no counter of its own.
func (r *run) startTally(arm *plannedArm, leg *records.Leg, variables map[string]string) *witness.Tally {
	if !arm.witnessed || !arm.Replays.MustReplay() || arm.Server.ReplayMetric != "" {
		return nil
	}
	dir := filepath.Join(r.scratch, fmt.Sprintf("tally-%s-%d", r.entry.ID, leg.Number))
	_ = os.Mkdir(dir, 0o700) // without it there are no counts
	maps.Copy(variables, r.witnessVariables(arm, r.witness.paths[arm.witness()], dir))
	variables[witness.OnlyGraphsVariable] = "1"
	return &witness.Tally{Dir: dir}
}

// watchFor returns how an untimed leg is followed from outside, and what to call once it has ended.
func (r *run) watchFor(job legJob, leg *records.Leg, alive func()) (watch *arms.Watch, finish func()) {
	if job.workload.Timed && job.script == nil {
		return nil, func() {}
	}
	memory := conditions.NewMemoryGauge(job.arm.place.lockIDs)
	watch = &arms.Watch{Alive: alive, Memory: memory.Read, Replays: job.arm.Replays.MustReplay()}
	if r.kept.inUse && r.kept.tally != nil {
		watch.Launches = r.kept.tally.Totals
	}
	if job.allowance != nil {
		watch.Within = job.allowance.within
	}
	return watch, func() {
		leg.RoughMemory = memory.Rough
		if watch.Launches != nil {
			setApartAsTallied(leg)
		}
	}
}

// setApartAsTallied moves the witness's counts out of the places that are for the engine's own word.
func setApartAsTallied(leg *records.Leg) {
	leg.Replays, leg.WarmupReplays, leg.OtherReplays = nil, nil, 0
	for i := range leg.Generations {
		g := &leg.Generations[i]
		g.Replays, g.WaveReplays = nil, cmp.Or(g.WaveReplays, g.Replays)
	}
}

// A doubt is a leg that was spoiled by a request which the engine may be unable to do in any arm, such as a long one.
type doubt struct {
	leg *records.Leg
	err error
}

// attempt runs a leg, and puts off an error that the other arms may excuse.
func (r *run) attempt(ctx context.Context, job legJob) error {
	leg, err := r.runLeg(ctx, job)
	if err != nil && leg != nil && leg.LeftOut != "" {
		r.doubts = append(r.doubts, doubt{leg, err})
		return nil
	}
	return err
}

// settleDoubts returns the error of a leg that was spoiled where another arm's was not.
func (r *run) settleDoubts() error {
	for _, d := range r.doubts {
		if !verdict.NoArmCould(&r.Campaign, r.entry.Legs, d.leg) {
			return d.err
		}
	}
	return nil
}

// excuse marks a leg as left out if what ended it is no fault of the engine's, and returns what still spoils it.
func (r *run) excuse(job legJob, request protocol.Request, leg *records.Leg, outcome arms.Outcome, err error) error {
	_, hung := errors.AsType[hang](err)
	r.hung = r.hung || hung
	if job.allowance != nil {
		done := wholeWaves(job.workload, leg)
		switch {
		case errors.Is(err, errOutOfBudget), err == nil && outcome.OutOfTime:
			leg.LeftOut, err = r.outOfBudget(), nil
		case errors.Is(err, arms.ErrRefused), errors.Is(err, arms.ErrUnable) && job.script != nil:
			leg.LeftOut, err = r.secrets.Hide(fmt.Sprintf("%s refused a request (%v)", leg.Arm, err)), nil
		case err == nil:
			leg.LeftOut = job.allowance.why
		case !hung && !errors.Is(err, context.Canceled) && job.script == nil && goesFurther(job.workload, done):
			leg.LeftOut = "no arm could go further: if that is the end of the context, lower longest_prompt"
		case errors.Is(err, arms.ErrUnable):
			leg.LeftOut = r.secrets.Hide(fmt.Sprintf("every arm answered with an error (%v)", err))
		}
		if leg.LeftOut != "" && job.script == nil && done < len(leg.Generations) {
			leg.Generations, leg.Replays = leg.Generations[:done], nil
		}
	}
	if ignored := request.Ignored(leg.Generations); ignored != nil && err == nil {
		// What it did instead is no evidence either way.
		leg.LeftOut, leg.Generations, leg.Replays = notEchoed(ignored), nil, nil
		r.ignored[leg.Arm] = append(r.ignored[leg.Arm], ignored...)
	}
	return err
}

// wholeWaves returns how many of a leg's first generations make up waves that ended.
func wholeWaves(workload *records.Workload, leg *records.Leg) (done int) {
	prompts := len(workload.Prompts)
	for repeat := range workload.Repeat {
		for _, wave := range workload.Waves() {
			end := repeat*prompts + wave.To
			if end > len(leg.Generations) || leg.Generations[end-1].Repeat != repeat || leg.Generations[end-1].Prompt != wave.To-1 {
				return done
			}
			done = end
		}
	}
	return done
}

// goesFurther reports whether the wave after so many requests needs more context than is sure, and than any before it.
func goesFurther(workload *records.Workload, done int) bool {
	before := safeContext
	for _, wave := range workload.Waves() {
		reach := 0
		for i := wave.From; i < wave.To; i++ {
			reach = max(reach, workload.Prompts[i].Size()+workload.TokensFor(i))
		}
		if wave.From == done {
			return reach > before
		}
		before = max(before, reach)
	}
	return false
}

// addModels plans, once, for the further models that a server lists. They come before the longest prompts.
func (r *run) addModels(leg *records.Leg, names []string) {
	isServer := func(arm *plannedArm) bool { return arm.Server != nil }
	planned := slices.ContainsFunc(r.entry.Legs, func(leg records.Leg) bool { return leg.Adds != nil })
	if len(names) == 0 || planned || r.Campaign.Task != records.Generate || r.Campaign.Battery == nil || slices.ContainsFunc(r.arms, func(arm *plannedArm) bool { return !isServer(arm) }) {
		return
	}
	slices.Sort(names)
	if len(names) > mostModels {
		r.env.Progress.Note(fmt.Sprintf("The server lists %d further models: the battery tries the first %d", len(names), mostModels))
	}
	leg.Adds, _ = r.battery.Models(names[:min(len(names), mostModels)]) // a server refuses nothing beforehand
	r.enqueue(recorded(leg.Adds))
	r.total += len(leg.Adds) * len(r.arms)
}

func (r *run) enqueue(workloads []records.Workload) {
	at := slices.IndexFunc(r.untimed, func(w *records.Workload) bool { return beginsLatePart(w) || !isShared(w) })
	at = cmp.Or(at+1, len(r.untimed)+1) - 1
	for i := range workloads {
		r.untimed, r.budgeted[workloads[i].Name] = slices.Insert(r.untimed, at+i, &workloads[i]), true
	}
}
