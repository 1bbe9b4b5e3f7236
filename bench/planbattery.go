package bench

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// planBattery sets the workloads that follow the campaign's own, and what is left out from the start.
func (p *Plan) planBattery(own *records.Workload, simulated bool) {
	c, s := &p.Campaign, p.spec
	onCPU := func(arm *plannedArm) bool { return arm.isBuiltIn() && arm.device.Info().Name.Kind == "cpu" }
	p.battery = proof.Battery{
		Model: p.model, Check: p.check, Simulated: simulated, Processes: *s.Processes, Seed: *cmp.Or(s.Seed, new(1)),
		LongestPrompt: *s.LongestPrompt,
		BuiltIn:       !slices.ContainsFunc(p.arms, func(arm *plannedArm) bool { return !arm.isBuiltIn() }),
		Light:         slices.ContainsFunc(p.arms, onCPU),
	}
	p.battery.Apart = !p.battery.BuiltIn && !p.canShareServers()
	isCapped := p.battery.Light && p.given.LongestPrompt == nil
	if isCapped {
		p.battery.LongestPrompt = verdict.Buckets()[0]
	}

	switch wanted := c.Mode == records.Compare || s.Prove; {
	case wanted && s.Battery != nil && !*s.Battery:
		c.Skipped = []records.Skip{{Check: "all but the campaign's own prompts", Why: "battery is false"}}
	case wanted:
		c.Battery = &records.Battery{Seed: p.battery.Seed, BudgetSeconds: p.budget().Seconds()}
		c.Workloads, c.Skipped = p.battery.Full()
		if isCapped && p.model.Config.Context > p.battery.LongestPrompt {
			c.Skipped = append(c.Skipped, records.Skip{
				Check: fmt.Sprintf("prompts of over %d tokens, up to %d", p.battery.LongestPrompt, min(p.model.Config.Context, *s.LongestPrompt)),
				Why:   "left out for built-in arms on a CPU, unless longest_prompt (--longest-prompt) is set",
			})
		}
		p.budgeted = map[string]bool{}
		for _, workload := range recorded(c.Workloads) {
			p.budgeted[workload.Name] = true
		}
	case p.model != nil:
		c.Workloads, c.Skipped = p.battery.Short()
	}

	// A timed leg gives no logits, and without them samples that part prove nothing.
	sampled := slices.DeleteFunc(slices.Clone(own.Prompts), func(prompt records.Prompt) bool { return prompt.Temperature == 0 })
	if own.Timed && len(sampled) > 0 {
		c.Workloads = slices.Insert(c.Workloads, 0, records.Workload{
			Name: "samples", Purpose: "the campaign's own sampled prompts, with their logits",
			Prompts: sampled[:min(len(sampled), len(s.Prompts))], MaxTokens: own.MaxTokens, Repeat: 2, Processes: 1, Top: proof.TopForDrift,
		})
	}
}

// recorded leaves of each made-up prompt only what it takes to make it again, which keeps a record small.
func recorded(workloads []records.Workload) []records.Workload {
	for _, workload := range workloads {
		for i := range workload.Prompts {
			if prompt := &workload.Prompts[i]; prompt.Length > 0 {
				prompt.Text, prompt.IDs = "", nil
			}
		}
	}
	return workloads
}
