// Package gate holds a campaign to the demands of a CI job. It is pure, and imports only records.
package gate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/capbench/capbench/records"
)

// A Gate is what a job asks of a campaign. Its thresholds apply to the last arm against the first or, if there is an
// earlier campaign, to each arm against its namesake there.
type Gate struct {
	// MinSpeedup fails a ratio unless the lower bound of its interval reaches this.
	MinSpeedup *float64
	// MaxRegression, a share such as 0.02, fails a ratio whose upper bound is under 1 by more than this.
	MaxRegression *float64
	// Earlier, if set, must have passed [Comparable]. Each arm must still say what it said there. Without its legs,
	// only the text of the first prompt can show that.
	Earlier *records.Entry
	// Strict fails whatever is unchecked or provisional.
	Strict bool
}

func (g Gate) hasThreshold() bool { return g.MinSpeedup != nil || g.MaxRegression != nil }

// Admits says why a campaign could never pass the thresholds, so that it need not be run to find out.
func (g Gate) Admits(c *records.Campaign) error {
	switch {
	case !g.hasThreshold():
		return nil
	case c.Simulated():
		return errors.New("a simulated device gives no verdict on speed: use a real one")
	case len(c.Order) < 2:
		return errors.New("a threshold needs an interval, and that needs at least 2 triples: raise --triples")
	case len(c.Arms) < 2 && g.Earlier == nil:
		return errors.New("one arm has nothing to be set against: add an arm, or give --against")
	}
	return nil
}

// Rule returns the ruling on a campaign, or nil if the gate asks nothing. Only a clean, current campaign can pass.
func (g Gate) Rule(e *records.Entry) *records.Ruling {
	if !g.hasThreshold() && g.Earlier == nil && !g.Strict {
		return nil
	}
	r := &records.Ruling{Outcome: records.Unchecked, Paired: true, Ratios: lastAgainstFirst(e), Checks: []records.Check{}}
	if g.Earlier != nil {
		r.Against, r.Paired = g.Earlier.ID, false
		r.Ratios, r.Notes = against(e, g.Earlier)
	}
	if g.hasThreshold() {
		r.Checks = g.checkSpeed(e, r.Ratios)
	}
	if g.Earlier != nil && e.Verdict != nil {
		r.Checks = append(r.Checks, checkOutput(e, g.Earlier)...)
	}
	if g.Strict {
		r.Checks = append(r.Checks, strictly(*e, r)...)
	}
	switch {
	case slices.ContainsFunc(r.Checks, records.Check.Failed):
		r.Outcome = records.Fail
	case g.hasThreshold() || g.Strict:
		r.Outcome = records.Pass
	}
	return r
}

func (g Gate) checkSpeed(e *records.Entry, ratios []records.Ratio) []records.Check {
	refusal := records.Check{Gate: records.GateVerdict, Outcome: records.Fail}
	switch why := unfit(e); {
	case why != "":
		refusal.Detail = "the campaign is " + why + ", so its speed counts for nothing"
	case hasDoubtfulSpeed(e):
		refusal.Detail = "the campaign's speed gate is unchecked, so its speed counts for nothing"
	case len(ratios) == 0:
		refusal.Detail = "the campaign has no two speeds to compare"
	default:
		return g.check(ratios)
	}
	return []records.Check{refusal}
}

func hasDoubtfulSpeed(e *records.Entry) bool {
	return slices.ContainsFunc(e.Checks(records.GateSpeed), func(c records.Check) bool { return c.Outcome == records.Unchecked })
}

// unfit says why a campaign's figures must not be used, or is "".
func unfit(e *records.Entry) string {
	switch {
	case e.Superseded != nil && e.Superseded.By != "":
		return "superseded by " + e.Superseded.By
	case e.Superseded != nil:
		return "withdrawn"
	case e.Status() != records.Clean:
		return string(e.Status())
	}
	return ""
}

func lastAgainstFirst(e *records.Entry) []records.Ratio {
	if arms := e.Campaign.Arms; e.Verdict != nil && len(arms) > 1 {
		for _, c := range e.Verdict.Comparisons {
			if c.Baseline == arms[0].Name && c.Arm == arms[len(arms)-1].Name {
				return []records.Ratio{{Arm: c.Arm, Baseline: c.Baseline, Ratio: c.Ratio, Low: c.Low, High: c.High}}
			}
		}
	}
	return []records.Ratio{}
}

func (g Gate) check(ratios []records.Ratio) (checks []records.Check) {
	for _, ratio := range ratios {
		if g.MinSpeedup != nil {
			checks = append(checks, reaches(records.GateMinSpeedup, ratio, "lower", ratio.Low, *g.MinSpeedup))
		}
		if g.MaxRegression != nil {
			checks = append(checks, reaches(records.GateMaxRegression, ratio, "upper", ratio.High, 1-*g.MaxRegression))
		}
	}
	return checks
}

// rounding keeps a ratio of exactly 2, which comes back from its logarithm as 1.9999999999999998, from missing 2.
const rounding = 1e-12

func reaches(gate records.Gate, ratio records.Ratio, side string, bound *float64, least float64) records.Check {
	check := records.Check{Gate: gate, Arm: ratio.Arm, Baseline: ratio.Baseline, Outcome: records.Fail}
	switch {
	case bound == nil:
		check.Detail = "there is no interval to judge: that takes at least 2 legs of each, timed alike on a real device"
	case *bound >= least*(1-rounding):
		check.Outcome, check.Detail = records.Pass, fmt.Sprintf("the interval's %s bound, %.3f, reaches %.6g", side, *bound, least)
	default:
		check.Detail = fmt.Sprintf("the interval's %s bound, %s, is under %.6g", side, under(*bound, least), least)
	}
	return check
}

// under gives as many decimals as it takes to show that value is less than limit.
func under(value, limit float64) string {
	for decimals := 3; ; decimals++ {
		text := strconv.FormatFloat(value, 'f', decimals, 64)
		if shown, _ := strconv.ParseFloat(text, 64); shown < limit || decimals == 15 {
			return text
		}
	}
}
