package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/capbench/capbench/bench/internal/reference"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// madeUpTokens bounds the answers to a reference's made-up prompts, so that the file stays small. Each is as long as the
// user's, since not every engine can give prompts lengths of their own.
const madeUpTokens = 2048

// madeUpLengths are those of a reference's made-up prompts: the shortest, and then ones whose answers cross a power of
// two. The long ones are few, since the file holds their text.
var madeUpLengths = []int{1, 2, 3, 4, 5, 7, 14, 30, 62, 126, 254, 510, 1022, 4094, 8190}

func checkSave(mode records.Mode, spec Spec) error {
	switch {
	case spec.Save == "":
		return nil
	case mode != records.Compare:
		return problem.BadInput("save is for capbench compare, which proves what it saves: use that, or remove save")
	case spec.Reference != "":
		return problem.BadInput("--save makes a reference and --reference uses one: give one of them")
	}
	return reference.CheckWritable(spec.Save)
}

// planSave asks the user's greedy prompts one at a time, and then made-up ones as long as the battery's, since a fault
// that all arms share may show only at some length.
func (p *Plan) planSave() error {
	own := &p.Campaign.Workloads[0]
	var prompts []records.Prompt
	total, most := madeUpTokens, 0
	for i, prompt := range own.Prompts {
		if prompt.Temperature == 0 && !slices.ContainsFunc(prompts, prompt.SameQuestion) {
			prompt.MaxTokens, prompt.Cache, prompt.Wait, prompt.After = own.TokensFor(i), false, false, 0
			prompts, total = append(prompts, prompt), total+prompt.MaxTokens
			most = max(most, prompt.MaxTokens)
		}
	}
	switch {
	case prompts == nil:
		return problem.BadInput("a reference keeps greedy answers, and every prompt has a temperature: add one without")
	case total > reference.MaxTokens:
		return problem.BadInput("the reference would have %d tokens, over the limit of %d: use fewer prompts, or lower max_tokens", total, reference.MaxTokens)
	}
	p.savedOwn = len(prompts)
	p.addReferenceWorkload("the prompts to save in "+p.spec.Save, append(prompts, p.madeUpToSave(most)...))
	return nil
}

// madeUpToSave returns the longest of the made-up prompts that fit.
func (p *Plan) madeUpToSave(maxTokens int) (prompts []records.Prompt) {
	longest := 0
	for _, workload := range p.Campaign.Workloads[1:] {
		for _, prompt := range workload.Prompts {
			longest = max(longest, len(prompt.IDs), prompt.Length)
		}
	}
	for _, length := range madeUpLengths {
		prompt := records.Prompt{Length: length, Variant: length, MaxTokens: maxTokens}
		if length <= longest && p.checkAlone(&prompt) == nil {
			prompts = append(prompts, prompt)
		}
	}
	return prompts[max(len(prompts)-madeUpTokens/maxTokens, 0):]
}

// save writes the reference, if one was asked for and the comparison gives no reason to doubt it.
func (r *run) save(ctx context.Context) error {
	if r.spec.Save == "" {
		return nil
	}
	if r.entry.Status() != records.Clean {
		r.env.Progress.Note(fmt.Sprintf("Nothing is saved in %s, since the comparison is %s.", r.spec.Save, r.entry.Status()))
		return nil
	}
	c := &r.Campaign
	if c.Task != records.Generate {
		return r.saveCalls(ctx)
	}
	workload := &c.Workloads[slices.IndexFunc(c.Workloads, func(w records.Workload) bool { return w.Name == records.ReferenceWorkload })]
	arm, leg := r.mostTelling(workload)
	file := reference.File{Origin: r.originOf(ctx, arm)}
	tokens := 0
	for i := range leg.Generations {
		g := &leg.Generations[i]
		answer := reference.Answer{Own: g.Prompt < r.savedOwn, Prompt: workload.Prompts[g.Prompt], Saying: reference.SayingOf(g, workload.TokensFor(g.Prompt))}
		if answer.Own || g.FinishReason != records.FullContext && (answer.Text != "" || answer.Tokens != nil) {
			file.Answers, tokens = append(file.Answers, answer), tokens+answer.Count
		}
	}
	file.Pieces = piecesOf(file.Answers, r.entry.Legs)
	if err := reference.Write(r.spec.Save, file); err != nil {
		return fmt.Errorf("--save %s: %w", r.spec.Save, err)
	}
	r.env.Progress.Note(fmt.Sprintf("Saved what %s said in %s: %d tokens for %d prompts, %s.", arm.Name, r.spec.Save, tokens, len(file.Answers), evidenceOf(leg)))
	return nil
}

func (r *run) originOf(ctx context.Context, planned *plannedArm) reference.Origin {
	c := &r.Campaign
	arm := c.Arms[planned.index]
	return reference.Origin{
		Task: c.Task, Version: c.Version, Git: cmp.Or(arm.Git, c.Git), Model: r.modelOf(ctx, planned), Device: c.DeviceOf(arm),
		Engine: engineOf(arm), Arm: arm.Name, MaxTokens: c.Workloads[0].MaxTokens,
	}
}

// The kinds of evidence that a leg may give, the weakest first.
var evidence = []string{"as text alone, so that any difference from it fails", "without logits, so that no tie can be told from a fault", "with their best logits"}

func evidenceOf(leg *records.Leg) string {
	switch {
	case len(leg.Generations) == 0 || len(leg.Generations[0].Tokens) == 0:
		return evidence[0]
	case len(leg.Generations[0].Top) == 0:
		return evidence[1]
	}
	return evidence[2]
}

// mostTelling returns the first of the arms whose leg of the workload shows the most.
func (r *run) mostTelling(workload *records.Workload) (*plannedArm, *records.Leg) {
	arm, best := r.arms[0], &records.Leg{}
	for _, planned := range r.arms {
		for _, leg := range r.soundLegs(planned, workload) {
			if len(best.Generations) == 0 || slices.Index(evidence, evidenceOf(leg)) > slices.Index(evidence, evidenceOf(best)) {
				arm, best = planned, leg
			}
		}
	}
	return arm, best
}

// piecesOf returns the text of the tokens that were said, and of those that came close. With it an engine that gives
// only text can be seen to have parted at a tie.
func piecesOf(answers []reference.Answer, legs []records.Leg) map[int32]string {
	const closeEnough = -1.0 // nats from the best
	wanted, pieces := map[int32]bool{}, map[int32]string{}
	for _, answer := range answers {
		for _, logit := range slices.Concat(answer.Top...) {
			wanted[logit.Token] = wanted[logit.Token] || logit.Value >= closeEnough
		}
	}
	for _, leg := range legs {
		for token, piece := range leg.Pieces {
			if wanted[token] {
				pieces[token] = piece
			}
		}
	}
	return pieces
}
