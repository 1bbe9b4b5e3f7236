package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/leglog"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/relay"
	"github.com/capbench/capbench/internal/sys/child"
	"github.com/capbench/capbench/records"
)

// A legJob is one leg to run.
type legJob struct {
	arm      *plannedArm
	workload *records.Workload
	round    int // the triple, or which of an untimed workload's processes, from 1
	attempt  int // 0 for the first that is free

	counted   *counting  // set in a leg for the witness
	allowance *allowance // set in a leg of the battery

	logits *logitsFiles // if set, the leg's logits are compared with these and then join them

	// A leg that looks into a difference is fed another arm's tokens, and reports its best or its tensors.
	script *script
	top    int
	dump   *protocol.Dump
	amend  func(*records.Leg) // runs before a sound leg is recorded
}

func (j legJob) String() string {
	switch {
	case j.dump != nil:
		return fmt.Sprintf("tensors of %s: %s", j.workload.Name, j.arm.Name)
	case j.counted != nil:
		return "counting launches: " + j.arm.Name
	case j.script != nil:
		return fmt.Sprintf("explaining %s: %s", j.workload.Name, j.arm.Name)
	case j.workload.Timed:
		return fmt.Sprintf("triple %d: %s", j.round, j.arm.Name)
	}
	return fmt.Sprintf("%s: %s", j.workload.Name, j.arm.Name)
}

func (j legJob) isTimed() bool { return j.workload.Timed && j.script == nil && j.counted == nil }

// logPath returns where the next leg's log would be in the record, if it were this attempt at the job.
func (r *run) logPath(job legJob, attempt int) string {
	stage := fmt.Sprintf("%s%d", job.workload.Name, job.round)
	switch {
	case job.script != nil:
		stage = fmt.Sprintf("%s-explain%d", job.workload.Name, len(r.entry.Legs)+1)
	case job.counted != nil:
		stage = fmt.Sprintf("witness%d", job.round)
	case job.isTimed():
		stage = fmt.Sprintf("triple%d", job.round)
	case strings.ContainsAny(job.workload.Name, "0123456789"):
		stage = fmt.Sprintf("%s-%d", job.workload.Name, job.round)
	}
	return path.Join("logs", r.entry.ID, fmt.Sprintf("%s-%s-attempt%d.log", stage, job.arm.fileName(), attempt))
}

// runLeg runs and records one leg. It returns an error if the leg was spoiled, or with no leg if none was recorded.
func (r *run) runLeg(ctx context.Context, job legJob) (*records.Leg, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r.env.Progress.Leg(len(r.entry.Legs)-r.earlier, r.total, job.String())
	leg := &records.Leg{Number: len(r.entry.Legs) + 1, Arm: job.arm.Name, Workload: job.workload.Name, Attempt: job.attempt}
	if leg.Attempt == 0 {
		leg.Attempt = r.nextAttempt(job)
	}
	leg.Log = r.logPath(job, leg.Attempt)
	if job.isTimed() {
		leg.Triple, leg.Bandwidth = job.round, r.probeBefore(ctx, job)
	}
	request, err := r.requestFor(job, leg)
	if err != nil {
		return nil, err
	}
	logPath := filepath.Join(r.record.Dir(), leg.Log)
	log, err := leglog.Create(logPath, &r.secrets, job.arm.fatal)
	if err != nil {
		return nil, err
	}

	ctx, endSpan := r.traceLeg(ctx, job, leg)
	defer endSpan()
	spoiled := r.execute(ctx, job, request, leg, log)
	r.annotate(job.arm, leg)
	spoiled = cmp.Or(spoiled, r.measureOutputs(job.arm, leg, request.OutputsDir))
	if job.counted != nil {
		leg.Witness = r.readWitness(ctx, job, leg, spoiled)
	}
	if spoiled != nil {
		leg.Error, leg.Interrupted = r.secrets.Hide(spoiled.Error()), ctx.Err() != nil
		leg.LastLines = log.Tail()
	} else {
		if job.logits != nil {
			leg.Drifts = job.logits.add(leg, request.LogitsFile)
		}
		if job.amend != nil {
			job.amend(leg)
		}
	}
	if err := r.append(records.Line{Kind: records.KindLeg, Leg: leg}); err != nil {
		return nil, err
	}
	r.entry.Legs = append(r.entry.Legs, *leg)
	if spoiled != nil {
		return leg, r.spoiledError(job, leg, spoiled, logPath, log.Tail())
	}
	return leg, nil
}

// execute runs the leg's process between the user's own commands, closes its log, and returns what spoiled it.
func (r *run) execute(ctx context.Context, job legJob, request protocol.Request, leg *records.Leg, log *leglog.Log) error {
	leg.Started = time.Now().UTC()
	if job.allowance.skips() {
		leg.LeftOut = job.allowance.why
		fmt.Fprintln(log, "capbench: left out, since "+leg.LeftOut)
		err := log.Close()
		leg.LogDigest = log.Digest()
		return err
	}
	err := r.runHook(ctx, "before_leg", r.spec.BeforeLeg, request, leg, log, nil)
	if err == nil {
		err = r.runEngine(ctx, job, request, leg, log)
	}
	err = cmp.Or(err, r.cleanUp(ctx, request, leg, log, err), log.Close())
	var firstFatal string
	leg.Fatals, firstFatal = log.Fatals()
	if leg.Fatals > 0 && err == nil {
		err = fmt.Errorf("its log has a fatal error: %s", firstFatal)
	} else if leg.Fatals > 0 {
		err = fmt.Errorf("%w, and its log has a fatal error: %s", err, firstFatal)
	}
	if leg.Fatals > 0 {
		leg.LeftOut = ""
	}
	leg.LogDigest = log.Digest()
	return err
}

func (r *run) runEngine(ctx context.Context, job legJob, request protocol.Request, leg *records.Leg, log *leglog.Log) error {
	unhurried := ctx
	variables := map[string]string{}
	keeper := r.keeperFor(job, leg, variables)
	ctx, alive, cancel := r.limit(ctx, job)
	defer cancel()
	if r.spec.Reset {
		if err := job.arm.place.reset(ctx); err != nil {
			return err
		}
	}
	if job.counted != nil {
		maps.Copy(variables, job.counted.variables)
	}
	failureFile := filepath.Join(r.scratch, "failure.json")
	if job.arm.isBuiltIn() {
		variables[relay.Variable] = failureFile
	}
	defer r.watchSources(unhurried, job.arm, leg, variables)()
	watch, finishWatch := r.watchFor(job, leg, alive)
	defer finishWatch()
	runner := r.runnerFor(job, variables, watch, keeper)
	defer r.watchConditions(job.arm, leg)()
	began := time.Now()
	outcome, err := runner.Run(ctx, request, log)
	leg.Started, leg.Seconds = began.UTC(), time.Since(began).Seconds()
	leg.Generations, leg.Replays = outcome.Generations, outcome.Replays
	leg.WarmupReplays, leg.OtherReplays = outcome.WarmupReplays, outcome.OtherReplays
	err = r.excuse(job, request, leg, outcome, err)
	r.addModels(leg, outcome.OtherModels)
	if failure := relay.ReadFailure(failureFile); failure != nil && err != nil {
		fmt.Fprintln(log, "capbench: "+failure.Message)
		return engineFailure{err, failure}
	}
	return err
}

// An engineFailure is the end of a built-in engine that said why it gave up.
type engineFailure struct {
	error
	reason *relay.Failure
}

func (e engineFailure) Unwrap() error { return e.error }

// spoiledError names the leg and its log. The built-in engine's own refusals keep their kind, and so their exit code.
func (r *run) spoiledError(job legJob, leg *records.Leg, cause error, logPath string, tail []string) error {
	if own, found := errors.AsType[engineFailure](cause); found && own.reason.ExitCode != problem.ExitIncomplete {
		return &relay.Failure{Message: r.secrets.Hide(own.reason.Message), ExitCode: own.reason.ExitCode}
	}
	failure := &relay.Failure{
		Message: fmt.Sprintf("leg %d (%s) is spoiled: %s\nIts log is %s", leg.Number, job, leg.Error, logPath), ExitCode: problem.ExitIncomplete,
	}
	if len(tail) > 0 {
		failure.Message += ", which ends:\n  " + strings.Join(tail, "\n  ")
	}
	if child.EndedByItself(cause) {
		failure.LastWords = strings.Join(tail, "\n")
	}
	return failure
}
