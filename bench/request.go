package bench

import (
	"cmp"
	"math"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

const (
	maxMadeUpLength = 1 << 20
	maxTemperature  = 100
)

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

func validatePrompt(i int, prompt records.Prompt) error {
	switch given := prompt.Text != "" || len(prompt.IDs) > 0 || prompt.Messages != nil || prompt.Request != ""; {
	case given && (prompt.Length != 0 || prompt.Variant != 0):
		return problem.BadInput("prompt %d has text or ids, and length and variant are for making one up: keep one or the other", i)
	case !given && prompt.Length == 0:
		return problem.BadInput("prompt %d is empty: give some text, ids or messages, or a length", i)
	case prompt.Seed != 0 && prompt.Temperature == 0:
		return problem.BadInput("prompt %d has a seed, which does nothing in greedy decoding: give it a temperature, or remove seed", i)
	case prompt.MaxTokens == 1:
		return problem.BadInput("prompt %d has max_tokens 1, and so no decode step: set it to 2 or more", i)
	}
	for _, id := range prompt.IDs {
		if id < 0 {
			return problem.BadInput("token id %d is outside the vocabulary: ids start at 0", id)
		}
	}
	return cmp.Or(
		validateChat(i, prompt.Messages),
		promptKey(i, "length", prompt.Length, maxMadeUpLength),
		promptKey(i, "max_tokens", prompt.MaxTokens, maxNewTokens),
		promptKey(i, "after", prompt.After, maxNewTokens),
		promptKey(i, "temperature", prompt.Temperature, maxTemperature),
		promptKey(i, "seed", prompt.Seed, math.MaxUint32-1), // llama.cpp takes the next for "any"
	)
}

func promptKey[T int | int64 | float64](prompt int, key string, value, most T) error {
	if value >= 0 && value <= most {
		return nil
	}
	return problem.BadInput("the %s of prompt %d is %v: set it from 0 to %v", key, prompt, value, most)
}
