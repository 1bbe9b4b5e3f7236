package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/capbench/capbench/internal/outputs"
	"github.com/capbench/capbench/records"
)

// outputRules judge a forward. Tensors are too large to record, so a leg has a digest for each output, and the
// deviation between any two that had to be compared.
type outputRules struct {
	*judge
	kept       [][]keptOutput // by arm
	deviations map[[2]string]records.Deviation
	alone      []records.Tokens // what each arm's own check found
	mismatches []*records.Mismatch
}

// A keptOutput is one call's, with where it came from. A reference's has no sample.
type keptOutput struct {
	records.Output
	sample
	call int
}

func newOutputRules(j *judge) *outputRules {
	arms := len(j.campaign.Arms)
	r := &outputRules{judge: j, deviations: map[[2]string]records.Deviation{}, alone: make([]records.Tokens, arms), mismatches: make([]*records.Mismatch, arms)}
	for _, arm := range j.campaign.Arms {
		var kept []keptOutput
		for _, s := range j.callsOf(arm.Name) {
			for i, output := range s.Calls.Outputs {
				kept = append(kept, keptOutput{output, s, s.Calls.Count - len(s.Calls.Outputs) + i})
			}
		}
		r.kept = append(r.kept, kept)
	}
	for _, leg := range j.legs {
		for _, d := range leg.Deviations {
			r.deviations[[2]string{d.From, d.To}] = d
		}
	}
	return r
}

// digestsBySeed lists each distinct output once, the earliest first.
func digestsBySeed(kept []keptOutput) map[int64][]string {
	digests := map[int64][]string{}
	for _, k := range kept {
		if seed := k.Seed; !slices.Contains(digests[seed], k.Digest) {
			digests[seed] = append(digests[seed], k.Digest)
		}
	}
	return digests
}

// An outputTally is how one arm's outputs fared against those that are taken to be right.
type outputTally struct {
	compared, wrong, unmeasured int
	largest                     float64 // share of the tolerance
	first                       *records.Mismatch
}

func (r *outputRules) tally(baseline string, right, kept []keptOutput) (t outputTally) {
	expected := digestsBySeed(right)
	for _, k := range kept {
		if expected[k.Seed] == nil {
			continue
		}
		d, measured := r.deviation(expected[k.Seed], k.Digest)
		if !measured {
			t.unmeasured++
			continue
		}
		t.compared++
		t.largest = max(t.largest, d.Share)
		if d.Share <= 1 && d.Resembles == nil {
			continue
		}
		t.wrong++
		if t.first == nil {
			t.first = &records.Mismatch{
				Arms: [2]string{baseline, k.leg.Arm}, Leg: k.leg.Number, Workload: k.leg.Workload, Repeat: k.Repeat, Call: k.call, Cause: cause(k, d), Deviation: d,
			}
		}
	}
	return t
}

// deviation goes by the earliest of the expected outputs that got was compared with. That is the first, unless the
// campaign was resumed.
func (r *outputRules) deviation(expected []string, got string) (d records.Deviation, measured bool) {
	for _, digest := range expected {
		d, measured = r.deviations[[2]string{digest, got}]
		if measured || digest == got {
			return d, true
		}
	}
	return d, false
}

// cause names the fault that gives one call the output of another.
func cause(k keptOutput, d records.Deviation) string {
	if d.Resembles == nil {
		return ""
	}
	at := slices.IndexFunc(k.Calls.Outputs, func(other records.Output) bool { return other.Seed == *d.Resembles })
	switch call := k.Calls.Count - len(k.Calls.Outputs) + at; {
	case at < 0 || k.Calls.Count > len(k.Calls.Outputs): // those inputs came both before and after
		return "a stale input or an aliased output: it is the right output for the inputs of another call"
	case call < k.call:
		return fmt.Sprintf("a stale input: it is the right output for the inputs of call %d", call)
	default:
		return fmt.Sprintf("an aliased output: it is the right output for call %d, which has overwritten it", call)
	}
}

func (t outputTally) finding() finding {
	all := plural(t.compared, "output")
	switch {
	case t.first != nil:
		return finding{verdict: records.Divergent, detail: fmt.Sprintf("%d of %s; %s", t.wrong, all, describeMismatch(t.first))}
	case t.largest > 0:
		return finding{verdict: records.Close, detail: fmt.Sprintf("all %s, off by at most %s%% of the tolerance", all, figure(100*t.largest))}
	}
	return finding{verdict: records.Identical, detail: "all " + all}
}

func describeMismatch(m *records.Mismatch) string {
	text := fmt.Sprintf("in call %d of leg %d, ", m.Call, m.Leg)
	if m.Unlike != "" {
		return text + fmt.Sprintf("the tensor %s %s", m.Tensor, m.Unlike)
	}
	theirs := m.Arms[0] + " has"
	if m.Arms[0] == m.Arms[1] {
		theirs = "the same inputs had given"
	}
	text += fmt.Sprintf("%s is %s where %s %s", outputs.Element(m.Tensor, m.Index), m.Got, theirs, m.Expected)
	if m.Cause != "" {
		text += ". That is " + m.Cause
	}
	return text
}

func (r *outputRules) checkAlone(i int) {
	arm, kept := r.campaign.Arms[i], r.kept[i]
	if len(kept) == 0 {
		return
	}
	t := r.tally(arm.Name, kept, kept)
	found := t.finding()
	found.detail = "against itself in " + found.detail
	if t.first != nil {
		found.verdict, r.mismatches[i] = records.Nondeterministic, t.first
	}
	if at := slices.IndexFunc(kept, func(k keptOutput) bool { return k.NaN != "" || k.NonFinite }); at >= 0 {
		k := kept[at]
		found = finding{verdict: records.Degenerate, detail: fmt.Sprintf("%s is not a number in call %d of leg %d", cmp.Or(k.NaN, "a value"), k.call, k.leg.Number)}
	}
	r.alone[i] = found.verdict
	r.hold(records.Check{Arm: arm.Name}, found, arm.Match, "")
}

func (r *outputRules) checkUnderLoad(int) {}

func (r *outputRules) checkSaved(i int) {
	saved := r.campaign.Reference
	if saved == nil || len(r.kept[i]) == 0 {
		return
	}
	var right []keptOutput
	for _, saying := range saved.Sayings {
		for _, output := range cmp.Or(saying.Calls, &records.Calls{}).Outputs {
			right = append(right, keptOutput{Output: output})
		}
	}
	arm := r.campaign.Arms[i]
	t := r.tally(records.ReferenceName, right, r.kept[i])
	found := t.finding()
	found.detail += ", against " + saved.File
	r.hold(records.Check{Arm: arm.Name, Baseline: records.ReferenceName}, found, looser(arm, records.Arm{Match: saved.Match}), r.doubt(t, right))
}

func (r *outputRules) compare(c *records.Comparison, k, i int) {
	baseline, arm := r.campaign.Arms[k], r.campaign.Arms[i]
	check := records.Check{Gate: records.GateTokens, Arm: arm.Name, Baseline: baseline.Name}
	t := r.tally(baseline.Name, r.kept[k], r.kept[i])
	if t.compared == 0 {
		c.Tokens, c.Coverage = records.Unproven, "no call of both arms finished"
		r.add(check, records.Unchecked, "%s", c.Coverage)
		return
	}
	found := t.finding()
	c.Tokens, c.Coverage, c.Mismatch = found.verdict, found.detail, cmp.Or(t.first, r.mismatches[i], r.mismatches[k])
	if t.first != nil {
		c.Coverage = fmt.Sprintf("%d of %s", t.wrong, plural(t.compared, "output"))
		if r.isOutvoted(k, i) { // its own comparison with that arm says how
			c.Mismatch = nil
			return
		}
		if isConstant(r.kept[k]) && !isConstant(r.kept[i]) {
			found.detail += fmt.Sprintf(". But %s gives one output for all the inputs of a repeat, so it may be the one that is stale or aliased", baseline.Name)
		}
	}
	for _, own := range []records.Tokens{r.alone[k], r.alone[i]} {
		if isWorse(own, records.Divergent) && (t.first == nil || own == records.Degenerate) {
			c.Tokens = own
		}
	}
	r.hold(check, found, looser(baseline, arm), r.doubt(t, r.kept[k]))
}

// isOutvoted reports whether a baseline is wrong against an earlier arm, with which the later arm agrees.
func (r *outputRules) isOutvoted(baseline, arm int) bool {
	return slices.ContainsFunc(r.kept[:baseline], func(earlier []keptOutput) bool {
		later := r.tally("", earlier, r.kept[arm])
		return later.compared > 0 && later.wrong == 0 && r.tally("", earlier, r.kept[baseline]).wrong > 0
	})
}

// isConstant reports whether every repeat gave the same output to all its inputs.
func isConstant(kept []keptOutput) bool {
	return !slices.ContainsFunc(kept, func(k keptOutput) bool { return k.Digest != k.Calls.Outputs[0].Digest })
}

// doubt says why agreement with the right outputs would not have shown a stale or overwritten one, or is "".
func (r *outputRules) doubt(t outputTally, right []keptOutput) string {
	// clearly is how much more other inputs must change an output than the arms differ by.
	const clearly = 4
	var change float64
	for i := 1; i < len(right); i++ {
		if right[i].Seed != right[i-1].Seed {
			change = max(change, r.deviations[[2]string{right[i-1].Digest, right[i].Digest}].Share)
		}
	}
	switch {
	case t.unmeasured > 0 || t.compared == 0:
		return plural(t.unmeasured, "output") + " could not be compared, since the campaign was stopped in between"
	case change == 0:
		return "other inputs give the same outputs, so a stale one would not show: see that the inputs follow their seeds, and that no call overwrites another's output"
	case change <= 1 && change < clearly*t.largest:
		return "other inputs change the outputs by little more than that, so a stale one would not show: use weights and inputs that matter more"
	}
	return ""
}

func (r *outputRules) covered() string {
	if len(r.kept) == 0 || len(r.kept[0]) == 0 {
		return ""
	}
	inputs, calls := len(digestsBySeed(r.kept[0])), 0
	for _, k := range r.kept[0] {
		calls = max(calls, k.Repeat*k.Calls.Count+k.call+1)
	}
	text := fmt.Sprintf("%d different inputs; outputs read only after later calls; up to %s in a process.", inputs, plural(calls, "call"))
	if r.campaign.Battery == nil && r.campaign.Mode == records.Run {
		text += " --prove tries a long run and more processes."
	}
	return text
}
