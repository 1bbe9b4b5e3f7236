package bench

import (
	"context"
	"fmt"
	"time"
)

// A hang is the error of a leg that was stopped for taking too long.
type hang struct{ error }

// limit returns the context of a leg's engine, and what to call whenever that shows progress. A leg of the battery may
// be long, so there it is silence that counts as a hang.
func (r *run) limit(ctx context.Context, job legJob) (limited context.Context, alive func(), cancel func()) {
	if job.allowance == nil {
		limited, cancel = r.withTimeout(ctx)
		return limited, nil, cancel
	}
	patience, pace, deadline := *r.spec.Timeout, r.paceOf(job.arm), job.allowance.deadline
	if pace.token > 0 {
		patience = min(patience, max(r.budget()/10, 5*time.Second)+pace.longest(job.workload))
	}
	if soft := time.Now().Add(pace.startup + job.allowance.within); job.arm.Server == nil && soft.Before(deadline) {
		deadline = soft // only a server can be given fewer requests once it runs
	}
	ctx, stop := context.WithCancelCause(ctx)
	silence := time.AfterFunc(patience, func() {
		stop(hang{fmt.Errorf("it hung: it gave no token or result for %v", patience.Round(time.Millisecond))})
	})
	limited, expire := context.WithDeadlineCause(ctx, deadline, errOutOfBudget)
	return limited, func() { silence.Reset(patience) }, func() {
		silence.Stop()
		expire()
		stop(nil)
	}
}

func (r *run) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, *r.spec.Timeout, hang{fmt.Errorf("it hung, or needs more than the timeout of %v (--timeout)", *r.spec.Timeout)})
}
