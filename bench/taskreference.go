package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/capbench/capbench/bench/internal/reference"
	"github.com/capbench/capbench/records"
)

// A task without tokens needs no workload for its reference, since nothing has to be fed back. What is saved, and held
// to, is the campaign's own work.

// heldRequests returns the requests as the reference was asked them, or all of the reference's if the user gave none.
func (p *Plan) heldRequests(own []records.Prompt, madeUp bool) (prompts []records.Prompt, err error) {
	if madeUp {
		for _, answer := range p.reference.Answers {
			prompts = append(prompts, answer.Prompt)
		}
		return prompts, nil
	}
	for i, prompt := range own {
		answer, found := p.savedAnswer(prompt)
		if !found {
			return nil, p.refuseReference(fmt.Errorf("it was saved for other requests, and lacks request %d (give none to use its own)", i))
		}
		prompt.Request = answer.Prompt.Request
		prompts = append(prompts, prompt)
	}
	return prompts, nil
}

func (p *Plan) savedAnswer(prompt records.Prompt) (reference.Answer, bool) {
	for _, answer := range p.reference.Answers {
		saved := answer.Prompt
		if prompt.Request == saved.Request || prompt.Request == "" && prompt.Length == saved.Length && prompt.Variant == saved.Variant {
			return answer, true
		}
	}
	return reference.Answer{}, false
}

// savedCalls returns a saying for each of the campaign's own prompts.
func (p *Plan) savedCalls() (sayings []records.Saying) {
	for _, prompt := range p.Campaign.Workloads[0].Prompts {
		answer, _ := p.savedAnswer(prompt) // planning has seen to that
		sayings = append(sayings, answer.Saying)
	}
	return sayings
}

// addSaved gives the store the reference's outputs.
func (s *outputStore) addSaved(saved reference.Answer) error {
	for i, output := range saved.Calls.Outputs {
		output.File = s.path("saved")
		if err := cmp.Or(os.WriteFile(output.File, saved.Tensors[i], 0o600), s.add(0, output, saved.Calls.Precision)); err != nil {
			return err
		}
	}
	return nil
}

// saveCalls writes what the first arm gave in its first repeat of the campaign's own work.
func (r *run) saveCalls(ctx context.Context) (err error) {
	own, arm := &r.Campaign.Workloads[0], r.Campaign.Arms[0]
	file := reference.File{Origin: r.originOf(ctx, r.arms[0])}
	for _, g := range r.soundLegs(r.arms[0], own)[0].Generations[:len(own.Prompts)] {
		answer := reference.Answer{Own: true, Prompt: own.Prompts[g.Prompt], Saying: records.Saying{Calls: new(*g.Calls)}}
		if r.Campaign.Task == records.Decide {
			answer.Prompt.Request = r.bodyOf(answer.Prompt)
		} else if err := r.outputs.attach(&answer); err != nil {
			return fmt.Errorf("--save %s: %w", r.spec.Save, err)
		}
		file.Answers = append(file.Answers, answer)
	}
	if err := reference.Write(r.spec.Save, file); err != nil {
		return fmt.Errorf("--save %s: %w", r.spec.Save, err)
	}
	r.env.Progress.Note(fmt.Sprintf("Saved what %s gave in %s.", arm.Name, r.spec.Save))
	return nil
}

// attach gives an answer the tensors of as many of its first outputs as a timed leg has, or as fit in a file. It takes
// two to show that other inputs give other outputs.
func (s *outputStore) attach(answer *reference.Answer) error {
	total := 0
	for _, output := range answer.Calls.Outputs[:timedInputs] {
		data, err := os.ReadFile(s.path(output.Digest))
		if err != nil {
			return err
		}
		total += len(data)
		if total > reference.MaxOutputBytes {
			break
		}
		answer.Tensors = append(answer.Tensors, data)
	}
	if len(answer.Tensors) < 2 {
		return fmt.Errorf("two calls' outputs are over the limit of %d MiB: use a smaller batch, or return less", reference.MaxOutputBytes>>20)
	}
	answer.Calls.Outputs = slices.Clone(answer.Calls.Outputs[:len(answer.Tensors)])
	return nil
}
