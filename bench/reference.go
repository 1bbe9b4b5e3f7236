package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/bench/internal/reference"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/home"
	"github.com/capbench/capbench/records"
)

// The limits on drift from a reference of another engine or kind of device, unless the campaign sets its own.
const (
	foreignMeanKL = 1e-2
	foreignMaxKL  = 0.25
)

// A heldTo is the reference that a plan's arms must agree with.
type heldTo struct {
	*reference.File
	asked Spec // as it was given, without defaults
}

// openReference reads the spec's reference, if it has one, and lends the spec its prompts if it has none of its own.
func (p *Plan) openReference(mode records.Mode, spec Spec) (Spec, error) {
	spec.Reference, spec.Save = home.Expand(spec.Reference), home.Expand(spec.Save)
	if err := checkSave(mode, spec); err != nil || spec.Reference == "" {
		return spec, err
	}
	file, err := reference.Read(spec.Reference)
	if err != nil {
		return spec, err
	}
	p.reference = &heldTo{file, spec}
	if file.Task != spec.Task {
		return spec, p.refuseReference(fmt.Errorf("its task is %s, not %s", file.Task, spec.Task))
	}
	if spec.Task != records.Generate {
		return spec, nil
	}
	spec.MaxTokens = cmp.Or(spec.MaxTokens, &file.MaxTokens)
	if spec.Prompts != nil {
		return spec, nil
	}
	for _, answer := range file.Answers {
		if answer.Prompt.MaxTokens == file.MaxTokens { // it had none of its own
			answer.Prompt.MaxTokens = 0
		}
		if answer.Own {
			answer.Prompt.Length, answer.Prompt.Variant = 0, 0 // it has been made up already
			spec.Prompts = append(spec.Prompts, answer.Prompt)
		}
	}
	return spec, nil
}

// planReference adds the workload that is saved as a reference, or held to one.
func (p *Plan) planReference() error {
	switch {
	case p.spec.Save != "" && p.spec.Task == records.Generate:
		return p.planSave()
	case p.reference == nil:
		return nil
	}
	asked := p.reference.asked
	held := &records.Reference{
		File: p.reference.Path, Digest: p.reference.Digest, Pieces: p.reference.Pieces,
		Match: records.Match(strings.ToLower(strings.TrimSpace(string(cmp.Or(asked.Match, records.MatchNearTie))))),
	}
	p.Campaign.Reference = held
	if p.spec.Task != records.Generate {
		held.Sayings = p.savedCalls()
		return nil
	}
	if err := p.admitPrompts(); err != nil {
		return p.refuseReference(err)
	}
	var prompts []records.Prompt
	for _, answer := range p.reference.Answers {
		switch err := p.checkAlone(&answer.Prompt); {
		case err == nil:
			prompts, held.Sayings = append(prompts, answer.Prompt), append(held.Sayings, answer.Saying)
		case answer.Own:
			return p.refuseReference(err)
		default:
			skipped := fmt.Sprintf("the reference's prompt of %d tokens", answer.Prompt.Length)
			p.Campaign.Skipped = append(p.Campaign.Skipped, records.Skip{Check: skipped, Why: problem.Cause(err)})
		}
	}
	p.addReferenceWorkload("the prompts of "+held.File, prompts)
	return nil
}

func (p *Plan) refuseReference(why error) error {
	return problem.BadInput("the reference %s does not fit this campaign: %v. Match it, or save another with capbench compare --save", p.reference.Path, why)
}

// admitPrompts holds the campaign's own prompts to be the reference's, or some of them, in any order.
func (p *Plan) admitPrompts() error {
	for i, prompt := range p.Campaign.Workloads[0].Prompts {
		known := func(a reference.Answer) bool {
			return a.Prompt.SameQuestion(prompt) || a.Prompt.Messages != nil && slices.Equal(a.Prompt.Messages, prompt.Messages) // a template may hold the date
		}
		if prompt.Temperature == 0 && !slices.ContainsFunc(p.reference.Answers, known) {
			return fmt.Errorf("it was saved for other prompts, such as %s, and lacks prompt %d, %s (give no prompts to use its own)",
				quotePrompt(p.reference.Answers[0].Prompt), i, quotePrompt(prompt))
		}
	}
	return nil
}

func quotePrompt(prompt records.Prompt) string {
	switch {
	case prompt.Messages != nil:
		return fmt.Sprintf("the chat %.60q", prompt.Messages[len(prompt.Messages)-1].Content)
	case prompt.Text != "":
		return fmt.Sprintf("%.60q", prompt.Text)
	}
	return fmt.Sprintf("the ids %.60s", fmt.Sprint(prompt.IDs))
}

// checkAlone completes a prompt, and reports whether every arm can run it.
func (p *Plan) checkAlone(prompt *records.Prompt) error {
	if err := p.complete(prompt); err != nil {
		return err
	}
	return p.check(&records.Workload{Prompts: []records.Prompt{*prompt}, MaxTokens: prompt.MaxTokens, Repeat: 1})
}

// addReferenceWorkload puts it right after the user's own, so that no budget leaves it out.
func (p *Plan) addReferenceWorkload(purpose string, prompts []records.Prompt) {
	workload := records.Workload{Name: records.ReferenceWorkload, Purpose: purpose, Prompts: prompts, Repeat: 1, Processes: 1, Top: topCount}
	for _, prompt := range prompts {
		workload.MaxTokens = max(workload.MaxTokens, prompt.MaxTokens)
	}
	p.Campaign.Workloads = slices.Insert(p.Campaign.Workloads, 1, workload)
}

// admitArms refuses a reference of another model, and notes which arms are of another engine. It needs them described.
func (p *Plan) admitArms(ctx context.Context) error {
	c := &p.Campaign
	if c.Reference == nil {
		return nil
	}
	for i, arm := range c.Arms {
		sure, err := p.reference.CheckModel(p.modelOf(ctx, p.arms[i]))
		if err != nil {
			return p.refuseReference(err)
		}
		if !sure {
			c.Arms[i].Warnings = append(c.Arms[i].Warnings, fmt.Sprintf("nothing shows that the model %q is the reference's %q, so a difference may be the model's",
				c.ModelOf(arm).Name, p.reference.Model.Name))
		}
		foreign := engineOf(arm) != p.reference.Engine || deviceKind(c.DeviceOf(arm)) != deviceKind(p.reference.Device)
		if foreign && c.Task == records.Generate {
			c.Reference.Foreign = append(c.Reference.Foreign, arm.Name)
			c.Reference.ForeignMeanKL = *cmp.Or(p.reference.asked.MeanKL, new(foreignMeanKL))
			c.Reference.ForeignMaxKL = *cmp.Or(p.reference.asked.MaxKL, new(foreignMaxKL))
		}
	}
	return nil
}

// modelOf returns what a reference is told of an arm's model. It needs the arm described.
func (p *Plan) modelOf(ctx context.Context, arm *plannedArm) reference.Model {
	known := reference.Model{
		Model:  p.Campaign.ModelOf(p.Campaign.Arms[arm.index]),
		Tagged: arm.Server != nil && arm.Server.API == records.OllamaAPI,
	}
	config := arm.modelConfig(ctx)
	known.Shape = reference.Shape{Layers: config.Layers, Hidden: config.Hidden}
	return known
}

func engineOf(arm records.Arm) string {
	if arm.Loop != "" {
		return "built-in"
	}
	return cmp.Or(arm.Preset, "own")
}

func deviceKind(device records.Device) string {
	kind, _, _ := strings.Cut(strings.ToLower(device.Name), ":")
	return cmp.Or(kind, "cpu")
}

// feedReference gives the reference's tokens to each arm that parted from them. A tie excuses one step, and the rest
// can be judged only on the same input.
func (r *run) feedReference(ctx context.Context, workload *records.Workload) error {
	if r.Campaign.Reference == nil || workload.Name != records.ReferenceWorkload {
		return nil
	}
	s := &script{author: records.ReferenceName}
	for _, saying := range r.Campaign.Reference.Sayings {
		if saying.Tokens == nil {
			return nil
		}
		s.tokens = append(s.tokens, saying.Tokens)
	}
	for _, arm := range r.arms {
		legs := r.soundLegs(arm, workload)
		if legs == nil || len(legs[0].Generations) < len(s.tokens) || !canFeed(arm, s.tokens) || r.wasFed(arm, workload, s) {
			continue
		}
		if own := firstTokens(legs[0], len(s.tokens)); own == nil || slices.EqualFunc(own, s.tokens, slices.Equal) {
			continue
		}
		r.total++
		if _, err := r.runLeg(ctx, legJob{arm: arm, workload: workload, script: s, top: topCount}); err != nil {
			return err
		}
	}
	return nil
}
