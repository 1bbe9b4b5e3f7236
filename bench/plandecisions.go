package bench

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/bench/internal/decisions"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// sizingWorkload comes before any request is made up, since the engine's counts in it say how long those will be.
const sizingWorkload = "sizing"

// shortest asks for a made-up request with next to no state.
const shortest = 1

// planDecisions fills the buckets, unless the user has requests of their own.
func (p *Plan) planDecisions(madeUp, simulated bool) (err error) {
	c, s := &p.Campaign, p.spec
	longest := p.longestRequest(simulated)
	own := records.Workload{Name: "requests", Purpose: "the campaign's own requests", Prompts: slices.Clone(s.Prompts), Repeat: 2, Warmup: 1, Processes: p.ownProcesses()}
	if madeUp {
		// Each bucket has one near its start and one near its end, with room for a tokenizer that the ruler does not fit exactly.
		own.Prompts = s.requestsOf(longest, shortest, 1000, 1500, 4000, 5000, 10000, 11000, 16000)
	}
	if p.reference != nil {
		if own.Prompts, err = p.heldRequests(own.Prompts, madeUp); err != nil {
			return err
		}
	}
	if c.Mode == records.Run {
		own.Timed, own.Repeat, own.Warmup, own.Processes = true, *s.Repeat, *s.Warmup, 0
	}
	if slots := *s.Concurrency; slots > 1 {
		own.Concurrency, own.Prompts = slots, slices.Repeat(own.Prompts, (slots+len(own.Prompts)-1)/len(own.Prompts))
	}
	c.Workloads = []records.Workload{own}

	if p.wantsBattery() {
		p.addBudgeted(records.Workload{
			Name: "lengths", Purpose: "requests at the edges of pieces and buckets; short ones after long ones",
			Prompts: s.requestsOf(longest, 1023, 1024, 1025, 2048, 2049, shortest, 4096, 4097, 1024, 8192, 8193, shortest, 10240, 16384, shortest),
			Repeat:  2, Warmup: 1, Processes: 1,
		})
	}
	if *s.Battery && !simulated {
		p.addBudgeted(loadWorkload(longest, s.seed()))
	}
	if end := slices.Max(verdict.Buckets()); longest < end && (madeUp || c.Battery != nil) {
		c.Skipped = append(c.Skipped, records.Skip{Check: fmt.Sprintf("requests of over %d tokens, up to %d", longest, end), Why: "raise longest_prompt (--longest-prompt) to try them"})
	}
	p.planSizing()
	return p.check(&c.Workloads[0])
}

// longestRequest spares the built-in engine where it would take minutes, unless the user says otherwise.
func (p *Plan) longestRequest(simulated bool) int {
	switch {
	case p.given.LongestPrompt != nil:
	case simulated:
		return shortest
	case slices.ContainsFunc(p.arms, (*plannedArm).isBuiltInOnCPU):
		return verdict.Buckets()[1] // the first that has several pieces
	}
	return *p.spec.LongestPrompt
}

// requestsOf makes up a request of each length that is not over the longest.
func (s Spec) requestsOf(longest int, lengths ...int) (prompts []records.Prompt) {
	for i, length := range lengths {
		if length <= longest {
			prompts = append(prompts, records.Prompt{Length: length, Variant: s.seed() + i})
		}
	}
	return prompts
}

// loadWorkload asks for the short request again and again while the long ones are in flight, since the first time it
// may get ahead of them.
func loadWorkload(longest, seed int) records.Workload {
	const timesBeside = 6
	short := records.Prompt{Length: shortest, Variant: seed}
	shortAlone := records.Prompt{Length: shortest, Variant: seed, Wait: true}
	return records.Workload{
		Name: verdict.LoadWorkload, Purpose: "a short request alone; beside two of the longest; after a client has left in the middle of one",
		Prompts: slices.Concat(
			[]records.Prompt{short, shortAlone},
			[]records.Prompt{{Length: longest, Variant: seed + 100, Wait: true}, {Length: longest, Variant: seed + 101}},
			slices.Repeat([]records.Prompt{short}, timesBeside),
			[]records.Prompt{{Length: longest, Variant: seed + 102, Wait: true, Leave: true}, shortAlone, shortAlone},
		),
		Concurrency: 3, Repeat: 1, Processes: 1,
	}
}

func (p *Plan) planSizing() {
	needsRuler := func(w records.Workload) bool {
		return slices.ContainsFunc(w.Prompts, func(prompt records.Prompt) bool { return prompt.Request == "" })
	}
	if !slices.ContainsFunc(p.Campaign.Workloads, needsRuler) {
		return
	}
	if !needsRuler(p.Campaign.Workloads[0]) { // the user's own requests can still run if these are refused
		p.budgeted[sizingWorkload] = true
	}
	probes := decisions.Probes()
	p.Campaign.Workloads = slices.Insert(p.Campaign.Workloads, 1, records.Workload{
		Name: sizingWorkload, Purpose: "two short requests, whose counts of tokens say how to make up longer ones",
		Prompts: []records.Prompt{{Request: probes[0]}, {Request: probes[1]}}, Repeat: 1, Warmup: 1, Processes: 1,
	})
}

// learnLengths goes by the first leg that can tell, so that every arm is asked the same, in a resumed campaign too.
func (r *run) learnLengths() {
	for _, leg := range r.entry.Legs {
		if leg.Workload == sizingWorkload && leg.Error == "" && len(leg.Generations) == 2 && r.Campaign.Task == records.Decide {
			r.ruler = decisions.NewRuler([2]int{leg.Generations[0].Calls.InputTokens, leg.Generations[1].Calls.InputTokens})
			return
		}
	}
}

func (p *Plan) bodyOf(prompt records.Prompt) string {
	if prompt.Request != "" {
		return prompt.Request
	}
	return p.ruler.Request(prompt.Length, prompt.Variant)
}
