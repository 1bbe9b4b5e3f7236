package bench

import (
	"iter"
	"slices"

	"github.com/capbench/capbench/arms"
)

// A PlannedLeg is what one leg would do. Secrets are hidden, and a value that is known only then keeps its placeholder.
type PlannedLeg struct {
	Title string `json:"title"`
	Arm   string `json:"arm"`
	// Processes are those that it would start, in order, before_leg and after_leg among them.
	Processes []arms.Process `json:"processes"`
	URL       string         `json:"url,omitempty"` // of a server that is already up
}

// Legs returns the plan's legs, in order. If arms part, a run adds some that look into it.
func (p *Plan) Legs() iter.Seq[PlannedLeg] {
	var jobs []legJob
	for _, workload := range p.workloads() {
		jobs = append(jobs, slices.Concat(p.rounds(workload, nil)...)...)
	}
	jobs = append(jobs, p.witnessJobs()...)
	return func(yield func(PlannedLeg) bool) {
		for _, job := range jobs {
			if !yield(p.plannedLeg(job)) {
				return
			}
		}
	}
}

func (p *Plan) plannedLeg(job legJob) PlannedLeg {
	leg := PlannedLeg{Title: job.String(), Arm: job.arm.Name, Processes: []arms.Process{}}
	if server := p.Campaign.Arms[job.arm.index].Server; server != nil {
		leg.URL = server.URL
	}
	request, _ := p.request(job.arm, job.workload) // the workload has been checked
	var variables map[string]string
	if job.counted != nil {
		request.Repeat, variables = job.counted.repeat, p.witnessVariables(job.arm, "{witness}", "{counts}")
	}
	engine := p.runner(job.arm, job.workload.Concurrency, variables).Processes(request)
	for _, process := range slices.Concat([]arms.Process{p.hook(p.spec.BeforeLeg, request)}, engine, []arms.Process{p.hook(p.spec.AfterLeg, request)}) {
		if process.Args != nil {
			process.Args, process.Env = p.secrets.HideArgs(process.Args), p.secrets.HideVariables(process.Env)
			leg.Processes = append(leg.Processes, process)
		}
	}
	return leg
}
