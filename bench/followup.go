package bench

import (
	"context"
	"slices"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// topCount is how many best tokens a step reports: enough to hold both sides' picks wherever they could be a tie.
const topCount = 10

// A script is one arm's tokens for each prompt of a workload, to be fed to the arms that it is compared with.
type script struct {
	author string
	tokens [][]int32
	cast   []bool // by arm
	audits []int  // in an audit, tokens has any number of answers, and this the prompt of each
}

// feeding returns the request that feeds the script to an engine, one prompt at a time.
func (s *script) feeding(request protocol.Request) protocol.Request {
	asked := request.Prompts
	request.Repeat, request.Memory, request.Concurrency, request.Prompts = 1, false, 0, nil
	for i, tokens := range s.tokens {
		var prompt protocol.Prompt
		if s.audits == nil {
			prompt = asked[i]
		} else {
			prompt = asked[s.audits[i]]
			prompt.Cache, prompt.Wait, prompt.After, prompt.MaxTokens = false, false, 0, len(tokens)
		}
		prompt.Force, prompt.Temperature, prompt.Seed = tokens, 0, 0
		request.Prompts = append(request.Prompts, prompt)
	}
	return request
}

// firstTokens returns what a leg first said to each prompt, for as long as it gave ids.
func firstTokens(leg *records.Leg, prompts int) (tokens [][]int32) {
	if leg == nil {
		return nil
	}
	for i, g := range leg.Generations {
		if i == prompts || g.Prompt != i || len(g.Tokens) == 0 {
			break
		}
		tokens = append(tokens, g.Tokens)
	}
	return tokens
}

// lastParting returns the last greedy prompt that both arms answered, and differently, or -1.
func lastParting(workload *records.Workload, theirs, ours [][]int32) int {
	for i := min(len(theirs), len(ours)) - 1; i >= 0; i-- {
		if workload.Prompts[i].Temperature == 0 && !slices.Equal(theirs[i], ours[i]) {
			return i
		}
	}
	return -1
}

// scripts returns what must be run to explain every pair of arms that parts. Baselines that agree share one.
func (r *run) scripts(workload *records.Workload, first []*records.Leg) []*script {
	var scripts []*script
	for b, baseline := range r.arms {
		theirs := firstTokens(first[b], len(workload.Prompts))
		for _, arm := range r.arms[b+1:] {
			last := lastParting(workload, theirs, firstTokens(first[arm.index], len(workload.Prompts)))
			if last < 0 || !canFeed(arm, theirs) || baseline.isScraped() || r.isSettled(workload, baseline, arm) {
				continue
			}
			needed := theirs
			if r.budgeted[workload.Name] {
				needed = theirs[:last+1]
			}
			at := slices.IndexFunc(scripts, func(s *script) bool { return slices.EqualFunc(s.tokens, needed, slices.Equal) })
			if at < 0 {
				at, scripts = len(scripts), append(scripts, &script{author: baseline.Name, tokens: needed, cast: make([]bool, len(r.arms))})
			}
			scripts[at].cast[b], scripts[at].cast[arm.index] = true, true
		}
	}
	return scripts
}

// isSettled reports whether a pair fails whatever a further look at the battery would show, and that is not worth its time.
func (r *run) isSettled(workload *records.Workload, baseline, arm *plannedArm) bool {
	if !r.budgeted[workload.Name] {
		return false
	}
	if baseline.Match == records.MatchIdentical && arm.Match == records.MatchIdentical && time.Now().After(r.until(lastShare)) {
		return true
	}
	return slices.ContainsFunc(verdict.Judge(&r.Campaign, r.entry.Legs).Comparisons, func(c records.Comparison) bool {
		explained := c.Difference != nil && c.Difference.Verdict == records.Divergent && slices.ContainsFunc(r.entry.Legs, func(leg records.Leg) bool {
			return leg.Follows != "" && leg.Workload == c.Difference.Workload && leg.Workload != workload.Name
		})
		return c.Arm == arm.Name && c.Baseline == baseline.Name && explained
	})
}

// canFeed is false if the arm has no way to take tokens, or they come from a model with a larger vocabulary.
func canFeed(arm *plannedArm, tokens [][]int32) bool {
	return !arm.isScraped() && (arm.model == nil || int(slices.Max(slices.Concat(tokens...))) < arm.model.Config.Vocabulary)
}

// followUp looks into the arms that parted on a workload. Both are fed the baseline's tokens, with the same requests
// in the same order, since a fault may depend on what came before. If only is not nil, it runs that arm's legs alone.
func (r *run) followUp(ctx context.Context, workload *records.Workload, only *plannedArm) error {
	if r.Campaign.Task != records.Generate { // only tokens depend on what was said before
		return nil
	}
	if err := r.feedReference(ctx, workload); err != nil {
		return err
	}
	if workload.UnderLoad() {
		return r.audit(ctx, workload)
	}
	first := make([]*records.Leg, len(r.arms))
	for _, arm := range r.arms {
		if legs := r.soundLegs(arm, workload); legs != nil {
			first[arm.index] = legs[0]
		}
	}
	for _, s := range r.scripts(workload, first) {
		for _, arm := range r.arms {
			s.cast[arm.index] = s.cast[arm.index] && (only == nil || only == arm)
		}
		legs, err := r.perform(ctx, workload, s)
		if err != nil {
			return err
		}
		if err := r.investigate(ctx, workload, legs); err != nil {
			return err
		}
	}
	return r.investigate(ctx, workload, first) // logits can drift past the limit while the tokens agree
}

func (r *run) perform(ctx context.Context, workload *records.Workload, s *script) ([]*records.Leg, error) {
	var witnessed logitsFiles
	defer witnessed.remove()
	var jobs []legJob
	withLogits := r.Campaign.Mode == records.Compare || workload.Logits
	for _, arm := range r.arms {
		// An earlier attempt at a timed campaign may have come this far. A comparison needs the logits afresh.
		if s.cast[arm.index] && (withLogits || !r.wasFed(arm, workload, s)) {
			jobs = append(jobs, legJob{arm: arm, workload: workload, script: s, top: topCount})
		}
	}
	r.total += len(jobs)
	legs := make([]*records.Leg, len(r.arms))
	for _, job := range jobs {
		if withLogits {
			job.logits = &witnessed
		}
		var err error
		if legs[job.arm.index], err = r.runLeg(ctx, job); err != nil {
			return nil, err
		}
	}
	return legs, nil
}
