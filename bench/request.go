package bench

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/records"
)

// requestFor returns what one leg is asked, and notes in it what it is fed.
func (r *run) requestFor(job legJob, leg *records.Leg) (protocol.Request, error) {
	r.learnLengths()
	request, err := r.request(job.arm, job.workload)
	if err == nil && request.Task == records.Forward {
		request.OutputsDir, err = os.MkdirTemp(r.scratch, "outputs")
	}
	request.Leg, request.Top, request.Dump = leg.Number, max(job.top, job.workload.Top), job.dump
	if job.allowance != nil && job.allowance.why != "" {
		request.Repeat, request.Prompts = 1, request.Prompts[:job.allowance.prompts]
	}
	if job.logits != nil && r.hasRoomForLogits(job.arm, len(request.Prompts)*request.MaxTokens) {
		request.LogitsFile = filepath.Join(r.scratch, fmt.Sprintf("leg%d.logits", leg.Number))
	}
	if job.counted != nil {
		request.Repeat = job.counted.repeat
		request.Top = 0 // an engine must wait and copy to report its logits, and the witness would count that
	}
	if job.script != nil {
		leg.Follows, leg.Forced, leg.Audits = job.script.author, job.script.tokens, job.script.audits
		request = job.script.feeding(request)
	}
	return request, err
}

// request returns what a leg of arm is asked for a workload.
func (p *Plan) request(arm *plannedArm, workload *records.Workload) (protocol.Request, error) {
	request := protocol.Request{
		Arm: arm.toldName(), Model: arm.Model, Device: arm.place.told, Repeat: workload.Repeat,
		Concurrency: workload.Concurrency, Memory: workload.Memory, Timed: workload.Timed, Warmup: workload.Warmup,
	}
	if arm.isBuiltIn() {
		request.Model = cmp.Or(arm.model.Path(), arm.Model) // the leg must not ask the Hub again, and find another revision
	}
	if p.spec.Task != records.Generate {
		return p.taskRequest(request, workload), nil
	}
	for i := range workload.Prompts {
		request.MaxTokens = max(request.MaxTokens, workload.TokensFor(i))
	}
	for i, prompt := range workload.Prompts {
		given, err := p.promptFor(arm, prompt)
		if err != nil {
			return request, err
		}
		if tokens := workload.TokensFor(i); tokens != request.MaxTokens {
			given.MaxTokens = tokens
		}
		request.Prompts = append(request.Prompts, given)
	}
	return request, nil
}

func (p *Plan) promptFor(arm *plannedArm, prompt records.Prompt) (given protocol.Prompt, err error) {
	prompt = p.madeUp(prompt)
	given = protocol.Prompt{
		Text: prompt.Text, IDs: prompt.IDs, Messages: prompt.Messages, Temperature: prompt.Temperature, Seed: prompt.Seed, Model: prompt.Model,
		Cache: prompt.Cache, Wait: prompt.Wait, After: prompt.After,
	}
	// The recorded ids are those of the campaign's model. Another model's tokenizer may give others.
	if arm.model != p.model && prompt.Text != "" {
		given.IDs = nil
		switch {
		case arm.model != nil && prompt.Messages != nil:
			given.Text, given.IDs, err = encodeChat(arm.model, prompt.Messages)
		case arm.model != nil:
			given.IDs, err = arm.model.Encode(prompt.Text)
		}
	}
	return given, err
}

// madeUp gives text or ids to a prompt that has only a length.
func (p *Plan) madeUp(prompt records.Prompt) records.Prompt {
	if prompt.Length > 0 && prompt.Text == "" && len(prompt.IDs) == 0 {
		made := proof.Prompt(p.model, prompt.Length, prompt.Variant)
		prompt.Text, prompt.IDs = made.Text, made.IDs
	}
	return prompt
}
