package verdict

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// LoadWorkload names the workload in which a short decision is asked for alone, beside two long ones, and after a
// client has left.
const LoadWorkload = "load"

// A loadTrial is one leg's answers to the short request.
type loadTrial struct {
	alone, beside, afterLeaving []answer
	overlapped, left            bool // those really happened
}

// trialOf goes by the order of the workload: the short request, a wave with the long ones, one that is left, and the
// short one again.
func (r *decisionRules) trialOf(arm int) (t loadTrial) {
	var long []answer
	leftAt := -1
	for _, s := range r.callsOf(r.campaign.Arms[arm].Name) {
		if s.workload.Name == LoadWorkload && s.workload.Prompts[s.Prompt].Leave {
			leftAt, t.left = s.Prompt, s.Calls.Left
		}
	}
	for _, a := range r.answers[arm] {
		switch {
		case a.workload.Name != LoadWorkload || a.Prompt == leftAt:
		case a.Prompt < firstLong(a.workload):
			t.alone = append(t.alone, a)
		case a.request != requestOf(a.workload.Prompts[0]):
			long = append(long, a)
		case leftAt >= 0 && a.Prompt > leftAt:
			t.afterLeaving = append(t.afterLeaving, a)
		default:
			t.beside = append(t.beside, a)
		}
	}
	t.overlapped = len(long) > 1 && slices.ContainsFunc(t.beside, func(short answer) bool { return overlap(short, long[0]) && overlap(short, long[1]) })
	return t
}

func overlap(a, b answer) bool {
	return a.Stream != nil && b.Stream != nil && a.Stream.Sent < b.Stream.Last && b.Stream.Sent < a.Stream.Last
}

func (r *decisionRules) checkUnderLoad(i int) {
	t := r.trialOf(i)
	if t.alone == nil || t.beside == nil {
		return // it was not planned, or was left out, which another check says
	}
	untried := records.Check{Gate: records.GateBattery, Arm: r.campaign.Arms[i].Name}
	if t.overlapped {
		r.noteWait(&r.verdict.Arms[i], t)
		r.holdToAlone(i, t.alone, t.beside, "beside two long requests")
	} else {
		r.holdToAlone(i, t.alone, t.beside, "among others")
		r.add(untried, records.Unchecked, "a short request beside two long ones was not tried: they were never all in flight at once")
	}
	switch {
	case t.afterLeaving == nil:
	case t.left:
		r.holdToAlone(i, t.alone, t.afterLeaving, "after a client has left")
	default:
		r.holdToAlone(i, t.alone, t.afterLeaving, "after a long one")
		r.add(untried, records.Unchecked, "leaving in the middle of a request was not tried: the request ended too soon")
	}
}

func (r *decisionRules) holdToAlone(i int, alone, answers []answer, when string) {
	arm := r.campaign.Arms[i]
	found := r.tally(alone, answers, arm.Match == records.MatchNearTie).withExample()
	found.detail = fmt.Sprintf("a short request %s, against the same alone: %s", when, found.detail)
	if found.verdict == records.Divergent {
		found.verdict, r.alone[i] = records.Nondeterministic, records.Nondeterministic
	}
	r.hold(records.Check{Arm: arm.Name}, found, arm.Match, "")
}

func (r *decisionRules) noteWait(result *records.ArmResult, t loadTrial) {
	var longest float64
	for _, a := range t.beside {
		if a.Stream != nil {
			longest = max(longest, a.Stream.Last-a.Stream.Sent)
		}
	}
	result.LongestWaitSeconds = &longest
	words := fmt.Sprintf("%s for a short request beside two long ones, against %s alone", duration(longest), duration(t.alone[len(t.alone)-1].DecodeSeconds))
	result.Details = append(result.Details, records.Detail{Label: "longest wait", Value: words})
}

func firstLong(load *records.Workload) int {
	return slices.IndexFunc(load.Prompts, func(p records.Prompt) bool { return requestOf(p) != requestOf(load.Prompts[0]) })
}
