package bench

import (
	"slices"

	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/records"
)

// planWorkloads puts the user's own prompts first, and the battery after them.
func (p *Plan) planWorkloads(defaultPrompt, simulated bool) error {
	switch p.spec.Task {
	case records.Forward:
		return p.planForward()
	case records.Decide:
		return p.planDecisions(defaultPrompt, simulated)
	}
	own, err := p.ownWorkload(defaultPrompt)
	if err != nil {
		return err
	}
	p.planBattery(&own, simulated)
	p.Campaign.Workloads = slices.Insert(p.Campaign.Workloads, 0, own)
	return nil
}

func (p *Plan) ownWorkload(defaultPrompt bool) (records.Workload, error) {
	c, s := &p.Campaign, p.spec
	own := records.Workload{Name: "prompts", Purpose: "the campaign's own prompts", Prompts: slices.Clone(s.Prompts), MaxTokens: *s.MaxTokens}
	if c.Mode == records.Run {
		own.Timed, own.Repeat, own.Warmup = true, *s.Repeat, *s.Warmup
	} else {
		own.Logits, own.Memory, own.Repeat, own.Processes = *s.Logits, true, 1, p.ownProcesses()
		if slices.ContainsFunc(own.Prompts, func(prompt records.Prompt) bool { return prompt.Temperature > 0 }) {
			own.Repeat, own.Top = 2, proof.TopForDrift // to see whether each arm repeats itself
		}
		if own.Logits {
			own.Top = proof.TopForDrift
		}
	}
	for i := range own.Prompts {
		if defaultPrompt && p.model != nil && !p.model.Seeded() && !p.model.HasTokenizer() {
			own.Prompts[i] = records.Prompt{Length: 5}
		}
		if s.Chat {
			own.Prompts[i] = asChat(own.Prompts[i])
		}
		if err := p.complete(&own.Prompts[i]); err != nil {
			return own, err
		}
	}
	if *s.Concurrency > 1 {
		own.Concurrency, own.Prompts = *s.Concurrency, slices.Repeat(own.Prompts, s.requests(c.Mode)/len(own.Prompts)+1)[:s.requests(c.Mode)]
	}
	if err := p.check(&own); err != nil {
		return own, err
	}
	return own, nil
}

// ownProcesses returns how often a comparison runs the campaign's own prompts. Without the battery, processes is for them.
func (p *Plan) ownProcesses() int {
	if *p.spec.Battery || p.given.Processes == nil {
		return 1
	}
	return max(*p.spec.Processes, 1)
}

// complete gives a prompt its ids, and for outside arms its text, as far as the campaign's model can.
func (p *Plan) complete(prompt *records.Prompt) (err error) {
	*prompt = p.madeUp(*prompt)
	if err := p.completeChat(prompt); err != nil {
		return err
	}
	switch {
	case p.model == nil:
	case len(prompt.IDs) == 0:
		prompt.IDs, err = p.model.Encode(prompt.Text)
	case prompt.Text == "" && len(p.models) == 1 && p.model.HasTokenizer():
		prompt.Text, _ = p.model.Decode(prompt.IDs) // ids alone will do
	}
	return err
}
