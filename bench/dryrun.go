package bench

import (
	"iter"
	"reflect"
	"slices"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/records"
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
	workloads := p.workloads()
	if p.Campaign.Battery != nil && p.canShareServers() {
		for _, arm := range p.sharedOrder() {
			job, left := legJob{arm: arm, round: 1}, slices.DeleteFunc(p.workloads(), func(w *records.Workload) bool { return !isShared(w) })
			for len(left) > 0 {
				next := p.nextShared(job, left)
				job.workload, left = left[next], slices.Concat(left[:next], left[next+1:])
				jobs = append(jobs, job)
			}
		}
		workloads = slices.DeleteFunc(workloads, isShared)
	}
	shared := len(jobs)
	for _, workload := range workloads {
		jobs = append(jobs, slices.Concat(p.rounds(workload, nil)...)...)
	}
	jobs = append(jobs, p.witnessJobs()...)
	return func(yield func(PlannedLeg) bool) {
		for i, job := range jobs {
			leg := p.plannedLeg(job)
			if i > 0 && i < shared && leg.URL == "" && job.arm == jobs[i-1].arm && reflect.DeepEqual(p.processesOf(job), p.processesOf(jobs[i-1])) {
				leg.Title, leg.Processes = leg.Title+", in the same process", []arms.Process{}
			}
			if !yield(leg) {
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
	engine := p.runnerFor(job, variables, nil, nil).Processes(request)
	for _, process := range slices.Concat([]arms.Process{p.hook(p.spec.BeforeLeg, request)}, engine, []arms.Process{p.hook(p.spec.AfterLeg, request)}) {
		if process.Args != nil {
			process.Args, process.Env = p.secrets.HideArgs(process.Args), p.secrets.HideVariables(process.Env)
			leg.Processes = append(leg.Processes, process)
		}
	}
	return leg
}
