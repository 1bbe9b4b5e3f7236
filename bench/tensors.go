package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/records"
)

// roundingShare is how far, as a share of its largest value, a tensor may differ between two sets of kernels
// before that is more than rounding. Arms that run the same kernels must agree in every bit.
const roundingShare = 0.01

// investigate finds, once for each arm, the first tensor in which it differs from a baseline. legs has each arm's
// leg of the workload, or nil.
func (r *run) investigate(ctx context.Context, workload *records.Workload, legs []*records.Leg) error {
	for i, leg := range legs {
		if leg == nil {
			continue
		}
		for _, drift := range leg.Drifts {
			baseline, arm := r.arm(drift.Baseline), r.arms[i]
			step := r.suspectStep(drift, baseline, arm, legs[baseline.index].Generations[drift.Prompt].Tokens, leg.Generations[drift.Prompt].Tokens)
			if step < 0 || r.investigated[arm.Name] {
				continue
			}
			r.investigated[arm.Name] = true
			s := &script{author: baseline.Name, tokens: firstTokens(legs[baseline.index], len(workload.Prompts))}
			if err := r.compareTensors(ctx, workload, s, drift.Prompt, step, baseline, arm); err != nil {
				return err
			}
		}
	}
	return nil
}

// suspectStep returns the step to look inside, or -1 if the arms stayed together. A real fault is worth more than
// a tie that came before it.
func (r *run) suspectStep(drift records.Drift, baseline, arm *plannedArm, theirs, ours []int32) int {
	const surelyAFault = 1e-2
	step := slices.IndexFunc(drift.KL, func(kl float64) bool { return kl > min(r.Campaign.Limits.MaxKL, surelyAFault) })
	for i := 0; step < 0 && i < len(drift.KL); i++ {
		if theirs[i] != ours[i] {
			step = i
		}
	}
	if step >= 0 && drift.FirstUnequal >= 0 && sameKernels(baseline, arm) && baseline.Head == arm.Head {
		return drift.FirstUnequal // a fault can begin some steps before it shows
	}
	return step
}

func sameKernels(a, b *plannedArm) bool {
	return a.isBuiltIn() && b.isBuiltIn() && a.Device == b.Device
}

// dumpAll gives the tensors that were asked for when no arms differ: those of the first decode step.
func (r *run) dumpAll(ctx context.Context, workload *records.Workload) error {
	at := slices.IndexFunc(r.entry.Legs, func(leg records.Leg) bool { return leg.Workload == workload.Name })
	s := &script{author: r.entry.Legs[at].Arm, tokens: firstTokens(&r.entry.Legs[at], len(workload.Prompts))}
	return r.compareTensors(ctx, workload, s, 0, 1, r.arms...)
}

// compareTensors has arms dump one step, and sets each against the first.
func (r *run) compareTensors(ctx context.Context, workload *records.Workload, s *script, prompt, step int, arms ...*plannedArm) error {
	if s.tokens == nil {
		return nil
	}
	dir := cmp.Or(r.DumpDir, r.scratch)
	absolute, err := filepath.Abs(dir)
	err = cmp.Or(err, os.MkdirAll(dir, 0o777))
	if err != nil {
		return err
	}
	name := func(arm *plannedArm) string {
		return fmt.Sprintf("%s-%s-prompt%d-step%d-%s.safetensors", r.entry.ID, workload.Name, prompt, step, arm.fileName())
	}
	baseline := arms[0]
	r.total += len(arms)
	for _, arm := range arms {
		job := legJob{arm: arm, workload: workload, script: s, dump: &protocol.Dump{File: filepath.Join(absolute, name(arm)), Prompt: prompt, Step: step}}
		if arm != baseline {
			job.amend = func(leg *records.Leg) {
				tolerance := roundingShare
				if sameKernels(baseline, arm) {
					tolerance = 0
				}
				files := []string{filepath.Join(dir, name(baseline)), filepath.Join(dir, name(arm))}
				found, err := proof.FirstDifference(files[0], files[1], tolerance)
				if err != nil {
					return // an engine need not dump tensors
				}
				found.Baseline, found.Prompt, found.Step = baseline.Name, prompt, step
				leg.Tensors = found
				if r.DumpDir != "" {
					found.Files = files
				}
			}
		}
		if _, err := r.runLeg(ctx, job); err != nil {
			return err
		}
	}
	return nil
}
