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

	r := &run{Plan: p, record: record, entry: entry, scratch: folder.Path, spelled: map[int32]bool{}, investigated: map[string]bool{}}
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
	return r.entry, errors.Join(stopped, r.append(records.Line{Kind: records.KindVerdict, Verdict: r.entry.Verdict}), r.save())
}

func (r *run) append(line records.Line) error {
	line.ID, line.Seq = r.entry.ID, r.entry.NextSeq
	r.entry.NextSeq++
	return r.record.Append(line)
}

func (r *run) runWorkloads(ctx context.Context) error {
	workloads := r.workloads()
	for _, workload := range workloads {
		r.total += len(slices.Concat(r.roundsLeft(workload)...))
	}
	r.total += len(r.witnessJobsLeft())
	for _, workload := range workloads {
		if err := r.runWorkload(ctx, workload); err != nil {
			return err
		}
		if r.FailFast && slices.ContainsFunc(verdict.Judge(&r.Campaign, r.entry.Legs).Checks, records.Check.Failed) {
			return nil
		}
	}
	if err := r.countLaunches(ctx); err != nil {
		return err
	}
	if r.DumpDir != "" && len(r.investigated) == 0 {
		return r.dumpAll(ctx, &r.Campaign.Workloads[0])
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
	if err := r.feedReference(ctx, workload); err != nil {
		return err
	}
	first := make([]*records.Leg, len(r.arms))
	for _, arm := range r.arms {
		if legs := r.soundLegs(arm, workload); legs != nil {
			first[arm.index] = legs[0]
		}
	}
	return r.followUp(ctx, workload, first)
}

func (r *run) runRound(ctx context.Context, jobs []legJob, witnessed *logitsFiles) error {
	attempt := r.nextAttempt(jobs...)
	for _, job := range jobs {
		if job.attempt = attempt; job.workload.Logits {
			job.logits = witnessed
		}
		if _, err := r.runLeg(ctx, job); err != nil {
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
