package bench

import (
	"context"
	"time"

	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// audit looks into a workload that ran under load. Which requests shared a batch cannot be arranged again, so every
// answer to a question that got several is fed to the first arm alone, to see how far each token was from its best.
func (r *run) audit(ctx context.Context, workload *records.Workload) error {
	job := legJob{arm: r.arms[0], workload: workload, script: &script{}, top: topCount}
	audits, answers := verdict.Disputed(workload, r.entry.Legs)
	most := min(len(audits), maxPrompts, maxLegTokens/topCount/workload.MaxTokens) // the rest stay unexplained
	job.script.audits, job.script.tokens = audits[:most], answers[:most]
	if most == 0 || !canFeed(job.arm, job.script.tokens) || r.wasFed(job.arm, workload, job.script) {
		return nil
	}
	if r.budgeted[workload.Name] { // without this the workload would have run in vain, so it always gets some time
		within := max(time.Until(r.until(lastShare))/2, r.budget()/50)
		job.allowance = &allowance{within: within, deadline: time.Now().Add(r.paceOf(job.arm).startup + 2*within)}
	}
	r.total++
	_, err := r.runLeg(ctx, job)
	return err
}
