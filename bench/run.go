package bench

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/internal/sys/scratch"
	"github.com/capbench/capbench/records"
)

// A run is a plan being carried out.
type run struct {
	*Plan
	record  *records.Writer
	entry   *records.Entry
	scratch string // for logits and tensors, which are too large to record
	earlier int    // legs that the campaign had before it was resumed
	total   int    // further legs planned so far

	spelled      map[int32]bool  // tokens whose text has been recorded
	investigated map[string]bool // arms whose tensors have been compared

	began   time.Time           // when the budget started to run
	spent   time.Duration       // of it, on the untimed workloads
	untimed []*records.Workload // those that are left, in order
	kept    keptServer
	doubts  []doubt
	ignored map[string][]string // the protocol's keys that each arm has not echoed
	outputs outputStore
	hung    bool // a leg was stopped for taking too long
}

func (p *Plan) newRun(record *records.Writer, entry *records.Entry, scratch string) *run {
	return &run{
		Plan: p, record: record, entry: entry, scratch: scratch,
		spelled: map[int32]bool{}, investigated: map[string]bool{}, ignored: map[string][]string{},
	}
}

// Run waits for the devices' locks, runs every leg and appends each to the record as it ends, then the verdict.
//
// A failed gate is not an error: see the entry's verdict. A spoiled leg or an ended context stops the run with an
// error, and the entry, if there is one, is recorded as incomplete.
func (p *Plan) Run(ctx context.Context, record *records.Writer) (*records.Entry, error) {
	return p.carryOut(ctx, record, nil)
}

// carryOut runs whatever entry lacks. Without an entry, it starts one.
func (p *Plan) carryOut(ctx context.Context, record *records.Writer, entry *records.Entry) (*records.Entry, error) {
	unlock, err := p.lockDevices(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	folder, err := scratch.New("campaign")
	if err != nil {
		return nil, err
	}
	defer folder.Remove()

	r := p.newRun(record, entry, folder.Path)
	if entry == nil {
		started := time.Now().UTC()
		r.entry = &records.Entry{ID: records.NewID(started), Campaign: p.Campaign}
		r.entry.Campaign.Started = started
		release, err := claim(record, r.entry.ID)
		if err != nil {
			return nil, err
		}
		defer release()
		if err := r.append(records.Line{Kind: records.KindCampaign, Campaign: &r.entry.Campaign}); err != nil {
			return nil, err
		}
	}
	r.earlier = len(r.entry.Legs)
	ctx, endSpan := r.traceCampaign(ctx)
	defer endSpan()
	stopped := r.runWorkloads(ctx)
	p.env.Progress.Leg(r.total, r.total, "")
	if r.entry.Verdict != nil && len(r.entry.Legs) == r.earlier {
		return r.entry, stopped
	}
	r.entry.Verdict = new(verdict.Judge(&r.entry.Campaign, r.entry.Legs))
	if r.shrinks() && ctx.Err() == nil {
		stopped = errors.Join(stopped, r.shrink(ctx, r.entry.Verdict, r.budget()-r.spent))
	}
	return r.entry, errors.Join(stopped, r.append(records.Line{Kind: records.KindVerdict, Verdict: r.entry.Verdict}), r.save(ctx))
}

func (r *run) append(line records.Line) error {
	line.ID, line.Seq = r.entry.ID, r.entry.NextSeq
	r.entry.NextSeq++
	return r.record.Append(line)
}

func (r *run) runWorkloads(ctx context.Context) error {
	r.untimed = slices.DeleteFunc(r.workloads(), func(workload *records.Workload) bool { return workload.Timed })
	for _, leg := range r.entry.Legs {
		r.enqueue(leg.Adds)
	}
	timed := r.Campaign.TimedWorkload()
	for _, workload := range append(slices.Clone(r.untimed), timed) {
		if workload != nil {
			r.total += len(slices.Concat(r.roundsLeft(workload)...))
		}
	}
	r.total += len(r.witnessJobsLeft())
	if err := r.runUntimed(ctx); err != nil || r.FailFast && r.hasFailed() {
		return err
	}
	if timed != nil {
		if err := r.runWorkload(ctx, timed); err != nil || r.FailFast && r.hasFailed() {
			return err
		}
	}
	if err := r.countLaunches(ctx); err != nil {
		return err
	}
	if r.DumpDir != "" && r.Campaign.Task == records.Generate && len(r.investigated) == 0 {
		return r.dumpAll(ctx, &r.Campaign.Workloads[0])
	}
	return nil
}

func (r *run) runUntimed(ctx context.Context) error {
	r.began = time.Now()
	defer func() { r.spent = time.Since(r.began) }()
	if r.Campaign.Battery != nil && r.canShareServers() {
		if err := r.runShared(ctx); err != nil {
			return err
		}
	}
	for len(r.untimed) > 0 && (!r.FailFast || !r.hasFailed()) {
		if err := r.runWorkload(ctx, r.untimed[0]); err != nil {
			return err
		}
		r.untimed = r.untimed[1:]
	}
	return nil
}

func (r *run) runWorkload(ctx context.Context, workload *records.Workload) error {
	var witnessed logitsFiles
	defer witnessed.remove()
	for rounds := r.roundsLeft(workload); len(rounds) > 0; {
		for _, jobs := range rounds {
			if err := r.runRound(ctx, jobs, &witnessed); err != nil {
				return err
			}
		}
		rounds = r.roundsLeft(workload) // a look at the triples so far may ask for more
		r.total += len(slices.Concat(rounds...))
	}
	if err := r.settleDoubts(); err != nil {
		return err
	}
	return r.followUp(ctx, workload, nil)
}

func (r *run) runRound(ctx context.Context, jobs []legJob, witnessed *logitsFiles) error {
	attempt := r.nextAttempt(jobs...)
	for i, job := range jobs {
		job.attempt = attempt
		if job.workload.Logits && job.round == 1 {
			job.logits = witnessed
		}
		if !job.workload.Timed && r.wasLeftOut(job.arm, job.workload) {
			r.total--
			continue
		}
		// The arms that are still to come need as long.
		deadline := time.Now().Add(time.Until(r.until(lastShare)) / time.Duration(len(jobs)-i))
		if err := r.attempt(ctx, r.allow(job, deadline, len(r.untimed))); err != nil {
			return err
		}
	}
	return nil
}

// soundLegs returns the legs so far in which arm ran the workload to its end, on its own tokens.
func (r *run) soundLegs(arm *plannedArm, workload *records.Workload) (legs []*records.Leg) {
	for i := range r.entry.Legs {
		if leg := &r.entry.Legs[i]; leg.Arm == arm.Name && leg.Workload == workload.Name && leg.Ordinary() && leg.Error == "" {
			legs = append(legs, leg)
		}
	}
	return legs
}
