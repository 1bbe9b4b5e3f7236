package bench

import (
	"context"
	"fmt"
	"slices"

	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// wantsBattery says whether further workloads follow the campaign's own, and records that.
func (p *Plan) wantsBattery() bool {
	c, s := &p.Campaign, p.spec
	switch wanted := c.Mode == records.Compare || s.Prove; {
	case wanted && *s.Battery:
		c.Battery = &records.Battery{Seed: *s.Seed, BudgetSeconds: p.budget().Seconds()}
	case wanted && s.Task == records.Generate:
		c.Skipped = append(c.Skipped, records.Skip{Check: "all but the campaign's own prompts", Why: "battery is false"})
	case wanted:
		c.Skipped = append(c.Skipped, records.Skip{Check: "all but the campaign's own workload", Why: "battery is false"})
	}
	return c.Battery != nil
}

// addBudgeted adds workloads that the budget, or an engine's refusal, may cut short.
func (p *Plan) addBudgeted(workloads ...records.Workload) {
	for _, workload := range workloads {
		p.budgeted[workload.Name] = true
	}
	p.Campaign.Workloads = append(p.Campaign.Workloads, workloads...)
}

// fitContext keeps the battery of outside engines within their model's own context, unless the user says how far to go.
func (p *Plan) fitContext(ctx context.Context, arm *plannedArm) error {
	const room = 40 // for an answer, and for what the engine puts before a prompt
	wanted := *p.spec.Battery && (p.Campaign.Mode == records.Compare || p.spec.Prove)
	if !wanted || p.model != nil || p.given.LongestPrompt != nil || p.spec.Task != records.Generate {
		return nil
	}
	if longest := arm.modelConfig(ctx).Context - room; longest > 0 && longest < *p.spec.LongestPrompt {
		p.spec.LongestPrompt = &longest
	}
	return nil
}

// planBattery sets the workloads that follow the campaign's own, and what is left out from the start.
func (p *Plan) planBattery(own *records.Workload, simulated bool) {
	c, s := &p.Campaign, p.spec
	p.battery = proof.Battery{
		Model: p.model, Check: p.check, Simulated: simulated, Processes: *s.Processes, Seed: *s.Seed,
		LongestPrompt: *s.LongestPrompt,
		BuiltIn:       !slices.ContainsFunc(p.arms, func(arm *plannedArm) bool { return !arm.isBuiltIn() }),
		Light:         slices.ContainsFunc(p.arms, (*plannedArm).isBuiltInOnCPU),
	}
	p.battery.Apart = !p.battery.BuiltIn && !p.canShareServers()
	isCapped := p.battery.Light && p.given.LongestPrompt == nil
	if isCapped {
		p.battery.LongestPrompt = verdict.Buckets()[0]
	}

	switch {
	case p.wantsBattery():
		var workloads []records.Workload
		workloads, c.Skipped = p.battery.Full()
		p.addBudgeted(recorded(workloads)...)
		if isCapped && p.model.Config.Context > p.battery.LongestPrompt {
			c.Skipped = append(c.Skipped, records.Skip{
				Check: fmt.Sprintf("prompts of over %d tokens, up to %d", p.battery.LongestPrompt, min(p.model.Config.Context, *s.LongestPrompt)),
				Why:   "left out for built-in arms on a CPU, unless longest_prompt (--longest-prompt) is set",
			})
		}
	case c.Mode == records.Run && !s.Prove && p.model != nil:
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
