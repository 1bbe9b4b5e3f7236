package bench

import (
	"slices"

	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// Order returns the order of arms in each of a number of triples. It cycles through a Williams design, in which
// every arm takes every slot and follows every other equally often: n orders for an even number n of arms, and 2n
// for an odd one. For three that is ABC CAB BCA ACB BAC CBA.
func Order(arms []string, triples int) [][]string {
	n := len(arms)
	// The zigzag 0, 1, n−1, 2, n−2, … has every distance between neighbours once. Arms are numbered along it,
	// so that the first order is the one given.
	zigzag, armAt := make([]int, n), make([]string, n)
	for slot := range n {
		zigzag[slot] = (slot + 1) / 2
		if slot%2 == 0 {
			zigzag[slot] = (n - slot/2) % n
		}
		armAt[zigzag[slot]] = arms[slot]
	}
	design := make([][]string, n)
	for shift := range design {
		for _, number := range zigzag {
			design[shift] = append(design[shift], armAt[(number+n-shift)%n])
		}
	}
	if n%2 == 1 {
		for shift := n - 1; shift >= 0; shift-- {
			design = append(design, slices.Clone(design[shift]))
			slices.Reverse(design[len(design)-1])
		}
	}
	var order [][]string
	for triple := 0; triple < triples && n > 0; triple++ {
		order = append(order, slices.Clone(design[triple%len(design)]))
	}
	return order
}

// planLooks gives a campaign with automatic triples the order of all that it may need.
func (p *Plan) planLooks(arms []string) {
	if c := &p.Campaign; p.spec.AutoTriples && c.Mode == records.Run && !c.Simulated() {
		c.Looks = []int{verdict.MinTriples, 2 * verdict.MinTriples, 3 * verdict.MinTriples}
		c.Order = Order(arms, c.Looks[len(c.Looks)-1])
	}
}

// workloads leaves the timed workload for last, when caches and clocks have settled.
func (p *Plan) workloads() (workloads []*records.Workload) {
	for i := range p.Campaign.Workloads {
		workloads = append(workloads, &p.Campaign.Workloads[i])
	}
	if workloads[0].Timed || len(workloads) > 1 && workloads[1].Name == sizingWorkload {
		return append(workloads[1:], workloads[0])
	}
	return workloads
}

// rounds returns the legs of each round of a workload. Those of the timed one are its triples, as many as the
// legs so far call for.
func (p *Plan) rounds(workload *records.Workload, soFar []records.Leg) [][]legJob {
	var order [][]string
	if workload.Timed {
		order = p.Campaign.Order[:verdict.Triples(&p.Campaign, soFar)]
	} else {
		var names []string
		for _, arm := range p.Campaign.Arms {
			if workload.Runs(arm) {
				names = append(names, arm.Name)
			}
		}
		order = Order(names, workload.Processes)
	}
	rounds := make([][]legJob, len(order))
	for i, names := range order {
		for _, name := range names {
			rounds[i] = append(rounds[i], legJob{arm: p.arm(name), workload: workload, round: i + 1})
		}
	}
	return rounds
}

func (p *Plan) arm(name string) *plannedArm {
	return p.arms[slices.IndexFunc(p.arms, func(arm *plannedArm) bool { return arm.Name == name })]
}
