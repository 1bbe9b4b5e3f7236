package reports

import (
	"fmt"
	"strconv"

	"github.com/capbench/capbench/records"
)

const unknown = "–"

// rate gives a speed to four figures, as far as it has decimals.
func rate(value *float64) string {
	switch {
	case value == nil:
		return unknown
	case *value < 100:
		return fmt.Sprintf("%.2f", *value)
	}
	return fmt.Sprintf("%.1f", *value)
}

func formatted(format string, value *float64) string {
	if value == nil {
		return unknown
	}
	return fmt.Sprintf(format, *value)
}

func interval(c records.Comparison) string { return between(c.Low, c.High) }

func between(low, high *float64) string {
	if low == nil || high == nil {
		return unknown
	}
	if *high >= 1000 {
		return fmt.Sprintf("%.3g to %.3g", *low, *high)
	}
	return fmt.Sprintf("%.3f to %.3f", *low, *high)
}

// shortRatio gives a ratio and its bounds, if it has any, with a third decimal only where that tells something.
func shortRatio(c records.Comparison) (ratio, bounds string) {
	format := "%.2f"
	if low, high := formatted(format, c.Low), formatted(format, c.High); (c.Low != nil && low == high) || low == "1.00" || high == "1.00" {
		format = "%.3f"
	}
	return ratioAs(format, c)
}

func ratioAs(format string, c records.Comparison) (ratio, bounds string) {
	switch {
	case c.Low == nil || c.High == nil:
	case *c.High >= 1000:
		bounds = fmt.Sprintf("%.3g–%.3g", *c.Low, *c.High)
	default:
		bounds = fmt.Sprintf(format+"–"+format, *c.Low, *c.High)
	}
	return formatted(format, c.Ratio), bounds
}

// ofLimit is an arm's speed as a share of what the memory's bandwidth allows.
func ofLimit(arm records.ArmResult) string {
	if arm.Limit == nil || runsFromCache(arm) {
		return unknown
	}
	return fmt.Sprintf("%.0f%%", 100*arm.Limit.Share)
}

// runsFromCache reports whether an arm is further past the limit than a probe's noise can take it.
func runsFromCache(arm records.ArmResult) bool { return arm.Limit != nil && arm.Limit.Share > 1.1 }

func replays(arm records.ArmResult) string {
	switch {
	case arm.Launches != nil:
		return fmt.Sprintf("%d warm (witness)", arm.Launches.Graphs)
	case arm.Replays == nil:
		return "unknown"
	}
	return strconv.Itoa(*arm.Replays)
}

func pairName(c records.Comparison) string { return c.Arm + " ÷ " + c.Baseline }
