package bench

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// Resume is [Plan.Run] for a campaign that the record already has. It runs only what is left, and a triple that was
// half done again from its start. It refuses, as bad input, a campaign that fails [Plan.CanResume] or is still running.
func (p *Plan) Resume(ctx context.Context, record *records.Writer, id string) (*records.Entry, error) {
	if !filepath.IsLocal(id) {
		return nil, problem.BadInput("%q is not a campaign's id: see capbench record list", id)
	}
	release, err := claim(record, id)
	if err != nil {
		return nil, err
	}
	defer release()
	entries, _, err := records.Load(record.Dir(), id) // only now can nobody add to it
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, problem.BadInput("there is no campaign %q in %s: see capbench record list", id, record.Dir())
	}
	if err := p.CanResume(entries[0]); err != nil {
		return nil, err
	}
	return p.carryOut(ctx, record, entries[0])
}

// claim locks the folder of a campaign's logs, so that two processes cannot both add to the campaign.
func claim(record *records.Writer, id string) (release func(), err error) {
	dir := filepath.Join(record.Dir(), "logs", id)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	// Some network file systems cannot lock a folder, which is no reason not to run.
	if taken, err := lock.TryLock(); !taken && err == nil {
		return nil, problem.BadInput("campaign %s is still running: let it finish, or stop it first", id)
	}
	return func() { _ = lock.Close() }, nil
}

// roundsLeft leaves out what earlier attempts finished. A triple is left out whole or not at all.
func (r *run) roundsLeft(workload *records.Workload) (rounds [][]legJob) {
	paired, sound := map[int]int{}, map[*plannedArm]int{}
	for _, leg := range verdict.Paired(r.entry.Legs) {
		paired[leg.Triple]++
	}
	for _, arm := range r.arms {
		sound[arm] = len(r.soundLegs(arm, workload))
	}
	for i, jobs := range r.rounds(workload, r.entry.Legs) {
		if !workload.Timed {
			jobs = slices.DeleteFunc(jobs, func(job legJob) bool { return job.round <= sound[job.arm] || r.wasLeftOut(job.arm, workload) })
		} else if paired[i+1] == len(jobs) {
			jobs = nil
		}
		if len(jobs) > 0 {
			rounds = append(rounds, jobs)
		}
	}
	return rounds
}

func (r *run) wasFed(arm *plannedArm, workload *records.Workload, s *script) bool {
	return slices.ContainsFunc(r.entry.Legs, func(leg records.Leg) bool {
		return leg.Arm == arm.Name && leg.Workload == workload.Name && leg.Error == "" && slices.EqualFunc(leg.Forced, s.tokens, slices.Equal)
	})
}

// nextAttempt returns the first number that none of the jobs has had. A leg that was killed with capbench left a
// log but no line in the record, and a line may have lost its log.
func (r *run) nextAttempt(jobs ...legJob) int {
	for attempt := 1; ; attempt++ {
		if !slices.ContainsFunc(jobs, func(job legJob) bool {
			log := r.logPath(job, attempt)
			_, err := os.Lstat(filepath.Join(r.record.Dir(), log))
			return err == nil || slices.ContainsFunc(r.entry.Legs[:r.earlier], func(leg records.Leg) bool { return leg.Log == log })
		}) {
			return attempt
		}
	}
}
