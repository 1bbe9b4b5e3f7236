package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// A leg of the battery may end early through no fault of the engine's: the budget runs out, or it is asked for what it
// never offered. Such a leg is left out, and fails nothing.

// safeContext is how many positions any engine has room for.
const safeContext = 256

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
