package bench

import (
	"slices"

	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/records"
)

// planWorkloads puts the user's own prompts first, and the battery after them.
func (p *Plan) planWorkloads(defaultPrompt, simulated bool) error {
	c, s := &p.Campaign, p.spec
	own := records.Workload{Name: "prompts", Purpose: "the campaign's own prompts", Prompts: slices.Clone(s.Prompts), MaxTokens: *s.MaxTokens}
	if c.Mode == records.Run {
		own.Timed, own.Repeat, own.Warmup = true, *s.Repeat, *s.Warmup
	} else {
		own.Logits, own.Repeat, own.Processes = true, 1, 1
	}
	for i := range own.Prompts {
		if defaultPrompt && p.model != nil && !p.model.Seeded() && !p.model.HasTokenizer() {
			own.Prompts[i] = records.Prompt{Length: 5}
		}
		if s.Chat {
			own.Prompts[i] = asChat(own.Prompts[i])
		}
		if err := p.complete(&own.Prompts[i]); err != nil {
			return err
		}
	}
	if *s.Concurrency > 1 {
		own.Concurrency, own.Prompts = *s.Concurrency, slices.Repeat(own.Prompts, s.requests(c.Mode)/len(own.Prompts)+1)[:s.requests(c.Mode)]
	}
	if err := p.check(&own); err != nil {
		return err
	}

	battery := proof.Battery{
		Model: p.model, Check: p.check, Simulated: simulated, Processes: *s.Processes, LongestPrompt: *s.LongestPrompt,
	}
	switch {
	case c.Mode == records.Compare && s.Battery != nil && !*s.Battery:
		c.Skipped = []records.Skip{{Check: "all but the campaign's own prompts", Why: "battery is false"}}
	case c.Mode == records.Compare:
		c.Workloads, c.Skipped = battery.Full()
	case p.model != nil:
		c.Workloads, c.Skipped = battery.Short()
	}
	c.Workloads = slices.Insert(c.Workloads, 0, own)
	return nil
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
