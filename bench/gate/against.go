package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/records"
)

// against sets each arm against its namesake in an earlier campaign, and notes what else is known to have changed.
func against(e, earlier *records.Entry) (ratios []records.Ratio, notes []string) {
	ratios = []records.Ratio{}
	for _, arm := range e.Campaign.Arms {
		old, found := namesake(&earlier.Campaign, arm.Name)
		if !found {
			continue
		}
		ratio, now, then := records.Ratio{Arm: arm.Name, Baseline: earlier.ID}, resultOf(e, arm.Name), resultOf(earlier, arm.Name)
		if now.Timing == then.Timing {
			ratio.Ratio, ratio.Low, ratio.High = welch(logSpeeds(now), logSpeeds(then))
		} else {
			notes = append(notes, fmt.Sprintf("The timing of %s changed from %q to %q.", arm.Name, cmp.Or(then.Timing, "decode alone"), cmp.Or(now.Timing, "decode alone")))
		}
		ratios = append(ratios, ratio)
		if driver, oldDriver := e.Campaign.DeviceOf(arm).Driver, earlier.Campaign.DeviceOf(old).Driver; driver != oldDriver {
			notes = append(notes, fmt.Sprintf("The driver changed from %q to %q.", oldDriver, driver))
		}
	}
	if host, oldHost := e.Campaign.Host.Name, earlier.Campaign.Host.Name; host != oldHost {
		notes = append(notes, fmt.Sprintf("The host changed from %s to %s.", oldHost, host))
	}
	return ratios, slices.Compact(notes)
}

// checkOutput sets what each arm said against its namesake in an earlier campaign.
func checkOutput(e, earlier *records.Entry) (checks []records.Check) {
	for _, arm := range e.Campaign.Arms {
		_, found := namesake(&earlier.Campaign, arm.Name)
		switch {
		case !found:
			checks = append(checks, records.Check{Gate: records.GateAgainst, Arm: arm.Name, Outcome: records.Unchecked, Detail: "the earlier campaign has no arm " + arm.Name})
		case e.Campaign.Task != records.Generate:
			checks = append(checks, verdict.SameCalls(e, earlier, arm))
		case e.Legs != nil && earlier.Legs != nil || resultOf(earlier, arm.Name).Text != "": // else only speeds were given
			checks = append(checks, sameTokens(e, earlier, arm))
		}
	}
	return checks
}

func resultOf(e *records.Entry, arm string) records.ArmResult {
	if e.Verdict != nil {
		for _, result := range e.Verdict.Arms {
			if result.Name == arm {
				return result
			}
		}
	}
	return records.ArmResult{}
}

func logSpeeds(arm records.ArmResult) (logs []float64) {
	for _, leg := range arm.Legs {
		if leg.Speed() > 0 {
			logs = append(logs, math.Log(leg.Speed()))
		}
	}
	return logs
}

// welch returns the ratio of two geometric means with Welch's 95% interval, since the legs of two campaigns come in
// no pairs and need not be equally noisy.
func welch(now, then []float64) (ratio, low, high *float64) {
	if len(now) == 0 || len(then) == 0 {
		return nil, nil, nil
	}
	exp := func(x float64) *float64 { return new(min(math.Exp(x), math.MaxFloat64)) }
	difference := stat.Mean(now, nil) - stat.Mean(then, nil)
	if len(now) < 2 || len(then) < 2 {
		return exp(difference), nil, nil
	}
	n, m := float64(len(now)), float64(len(then))
	a, b, margin := stat.Variance(now, nil)/n, stat.Variance(then, nil)/m, 0.0
	if a+b > 0 {
		freedom := (a + b) * (a + b) / (a*a/(n-1) + b*b/(m-1))
		margin = distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(0.975) * math.Sqrt(a+b)
	}
	return exp(difference), exp(difference - margin), exp(difference + margin)
}
