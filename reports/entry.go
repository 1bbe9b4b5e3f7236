package reports

import (
	"cmp"
	"slices"

	"github.com/capbench/capbench/records"
)

// verdictOf gives a campaign that never reached its verdict an empty one.
func verdictOf(e *records.Entry) *records.Verdict {
	return cmp.Or(e.Verdict, &records.Verdict{Status: records.Incomplete, Arms: []records.ArmResult{}, Comparisons: []records.Comparison{}})
}

// isSound reports whether a campaign is clean and current.
func isSound(e *records.Entry) bool { return e.Status() == records.Clean && e.Superseded == nil }

// isBelieved reports whether a campaign is clean and current, with no doubt of its clocks.
func isBelieved(e *records.Entry) bool {
	return isSound(e) && checksOf(e, records.GateSpeed, records.Unchecked, records.Waived) == nil
}

func mustReplay(e *records.Entry, name string) bool {
	return slices.ContainsFunc(e.Campaign.Arms, func(arm records.Arm) bool { return arm.Name == name && arm.Replays.MustReplay() })
}

func checksWith(v *records.Verdict, outcomes ...records.Outcome) []records.Check {
	var checks []records.Check
	for _, outcome := range outcomes {
		for _, check := range v.Checks {
			if check.Outcome == outcome {
				checks = append(checks, check)
			}
		}
	}
	return checks
}

// checksOf returns a gate's checks that have any of the outcomes, in the order of those.
func checksOf(e *records.Entry, gate records.Gate, outcomes ...records.Outcome) []records.Check {
	return checksWith(&records.Verdict{Checks: e.Checks(gate)}, outcomes...)
}

// againstFirst returns nil for the first arm itself.
func againstFirst(e *records.Entry, arm string) *records.Comparison {
	v := verdictOf(e)
	for i, c := range v.Comparisons {
		if len(v.Arms) > 0 && c.Arm == arm && c.Baseline == v.Arms[0].Name {
			return &v.Comparisons[i]
		}
	}
	return nil
}

// headlineComparisons returns the headline, with its arm's other comparisons.
func headlineComparisons(e *records.Entry) (found []records.Comparison) {
	h := e.Headline()
	if h == nil {
		return nil
	}
	for _, c := range verdictOf(e).Comparisons {
		if c.Arm == h.Arm && c.Baseline != h.Baseline {
			found = append(found, c)
		}
	}
	return append([]records.Comparison{*h}, found...)
}

// speedOf is nil if the campaign has no such arm, or did not time it.
func speedOf(e *records.Entry, name string) *float64 {
	for _, arm := range verdictOf(e).Arms {
		if arm.Name == name {
			return arm.Speed()
		}
	}
	return nil
}

// extremes returns the speeds of an arm's slowest and fastest legs, which are nil if none was timed.
func extremes(arm records.ArmResult) (slowest, fastest *float64) {
	if len(arm.Legs) == 0 {
		return nil, nil
	}
	bySpeed := func(a, b records.LegSpeed) int { return cmp.Compare(a.Speed(), b.Speed()) }
	return new(slices.MinFunc(arm.Legs, bySpeed).Speed()), new(slices.MaxFunc(arm.Legs, bySpeed).Speed())
}

// order returns a campaign's triples, without those that it stopped short of because it had seen enough.
func order(e *records.Entry) [][]string {
	if stop := verdictOf(e).StoppedAt; stop > 0 && stop < len(e.Campaign.Order) {
		return e.Campaign.Order[:stop]
	}
	return e.Campaign.Order
}

// armNames lists the arms of all the campaigns, in the order that they first appear.
func armNames(entries []*records.Entry) (names []string) {
	for _, e := range entries {
		for _, arm := range verdictOf(e).Arms {
			if !slices.Contains(names, arm.Name) {
				names = append(names, arm.Name)
			}
		}
	}
	return names
}

func logNames(e *records.Entry) []string {
	names := make([]string, len(e.Legs))
	for i := range e.Legs {
		names[i] = e.Legs[i].Log
	}
	return names
}
