package bench

import (
	"github.com/capbench/capbench/records"
)

// timedInputs is how many different inputs a long run of calls takes in turn, and so how many outputs it keeps.
const timedInputs = 4

// planForward always has a workload in which every call has new inputs and every output is read. That is where a
// graph shows that it replays a stale input, or overwrites what it has returned.
func (p *Plan) planForward() error {
	c, s := &p.Campaign, p.spec
	prompts := []records.Prompt{{Seed: int64(s.seed())}}
	if p.reference != nil {
		prompts[0].Seed = p.reference.Answers[0].Prompt.Seed
	}
	calls := *s.Calls
	c.Workloads = []records.Workload{{
		Name: "inputs", Purpose: "new inputs in every call from the first, with each output read after the last",
		Prompts: prompts, Calls: 2 * timedInputs, Inputs: 2 * timedInputs, Repeat: 2, Processes: 1,
	}}
	if c.Mode == records.Run {
		timed := records.Workload{
			Name: "calls", Purpose: "the timed calls", Prompts: prompts, Calls: calls, Inputs: min(calls, timedInputs), Timed: true, Repeat: *s.Repeat, Warmup: *s.Warmup,
		}
		c.Workloads = []records.Workload{timed, c.Workloads[0]}
	}
	if p.wantsBattery() {
		p.addBudgeted(records.Workload{
			Name: "soak", Purpose: "a long run of calls, with device memory read as it goes",
			Prompts: prompts, Calls: calls, Inputs: 2, Repeat: 20, Processes: 1, Memory: true,
		})
		if *s.Processes > 0 {
			p.addBudgeted(records.Workload{
				Name: "processes", Purpose: "fresh processes, since a fault may depend on where memory lies",
				Prompts: prompts, Calls: timedInputs, Inputs: timedInputs, Repeat: 2, Processes: *s.Processes,
			})
		}
	}
	return p.check(&c.Workloads[0])
}
