package verdict

import (
	"slices"

	"github.com/capbench/capbench/records"
)

// SameCalls holds an arm to its namesake in an earlier campaign of the same work, in a task that makes no tokens.
func SameCalls(e, earlier *records.Entry, arm records.Arm) records.Check {
	now, then := newJudge(&e.Campaign, e.Legs), newJudge(&earlier.Campaign, earlier.Legs)
	ours := slices.IndexFunc(e.Campaign.Arms, func(a records.Arm) bool { return a.Name == arm.Name })
	theirs := slices.IndexFunc(earlier.Campaign.Arms, func(a records.Arm) bool { return a.Name == arm.Name })
	check := records.Check{Gate: records.GateTokens, Arm: arm.Name, Baseline: earlier.ID}
	if e.Campaign.Task == records.Decide {
		rules, right := newDecisionRules(now), newDecisionRules(then).answers[theirs]
		t := rules.tally(right, rules.answers[ours], arm.Match == records.MatchNearTie)
		now.hold(check, t.withExample(), arm.Match, doubtOf(t, right, rules.answers[ours]))
		return now.verdict.Checks[0]
	}

	// Only the digests of the earlier tensors are left.
	rules, before := newOutputRules(now), newOutputRules(then)
	t := rules.tally(earlier.ID, before.kept[theirs], rules.kept[ours])
	if t.unmeasured > 0 || t.compared == 0 {
		now.add(check, records.Unchecked, "%s differ in some bit from the earlier ones, whose tensors were not kept: hold them to a reference, to judge by how much",
			plural(t.unmeasured, "output"))
	} else {
		now.hold(check, t.finding(), arm.Match, before.doubt(t, before.kept[theirs]))
	}
	return now.verdict.Checks[0]
}
