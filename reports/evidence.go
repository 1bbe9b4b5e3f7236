package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// replayEvidence says who counted each arm that must replay.
func replayEvidence(e *records.Entry, proven bool) string {
	if !proven {
		return "no arm has to replay. Set replays: required on the one that should"
	}
	var parts []string
	for _, result := range verdictOf(e).Arms {
		isBuiltIn := func(arm records.Arm) bool { return arm.Name == result.Name && arm.Loop != "" }
		switch {
		case !mustReplay(e, result.Name):
		case result.Launches != nil:
			parts = append(parts, witnessed(e, result))
		case slices.ContainsFunc(e.Campaign.Arms, isBuiltIn):
			parts = append(parts, fmt.Sprintf("capbench's own engine counted %s in a leg of %s", counted(result), result.Name))
		default:
			parts = append(parts, fmt.Sprintf("%s reports %s in a leg, which is the engine's own word", result.Name, counted(result)))
		}
		if result.ReplayStops != "" {
			parts = append(parts, "but it is "+result.ReplayStops)
		}
	}
	return strings.Join(parts, "; ")
}

// witnessed says why a batch has fewer launches than steps.
func witnessed(e *records.Entry, arm records.ArmResult) string {
	text := fmt.Sprintf("the witness counted %d graph launches in %s of %s", arm.Launches.Graphs, plural(arm.Launches.Steps, "warm step"), arm.Name)
	if workloads := e.Campaign.Workloads; len(workloads) > 0 && workloads[0].Concurrency > 1 {
		text += fmt.Sprintf(", which makes %d steps in a pass", workloads[0].Concurrency)
	}
	return text
}

// counted is for an arm whose warm generations all have a count. Its cold ones may not.
func counted(arm records.ArmResult) string {
	if arm.Replays == nil {
		return "a replay for each warm step"
	}
	return plural(*arm.Replays, "replay")
}

// tokenEvidence says how well the arms agreed, and over how much.
func tokenEvidence(e *records.Entry, proven bool) string {
	comparisons := verdictOf(e).Comparisons
	switch {
	case !proven:
		return "there is no other arm to compare with. Add one, or give --against"
	case len(comparisons) == 0:
		passed := checksOf(e, records.GateTokens, records.Pass)
		return passed[len(passed)-1].Detail // the ruling's
	}
	// The pair that has most to excuse, or else the one with least to show.
	weakest := slices.MinFunc(comparisons, func(a, b records.Comparison) int { return a.Steps - b.Steps })
	if at := slices.IndexFunc(comparisons, func(c records.Comparison) bool { return c.Tokens != records.Identical }); at >= 0 {
		weakest = comparisons[at]
	}
	text := "every arm said the same in " + weakest.Coverage
	if weakest.Tokens == records.Close {
		text = fmt.Sprintf("the arms agree within the limits, as %s does with %s in %s", weakest.Arm, weakest.Baseline, weakest.Coverage)
	} else if weakest.Tokens != records.Identical {
		text = fmt.Sprintf("answers part only at ties. For %s against %s: %s", weakest.Arm, weakest.Baseline, weakest.Coverage)
	}
	if weakest.Steps > 0 {
		text += fmt.Sprintf(" (%s an arm)", plural(weakest.Steps, "token"))
	}
	if saved := e.Campaign.Reference; saved != nil {
		text += "; each agrees with the reference " + saved.File
		if e.Campaign.Task == records.Generate {
			text += " on its " + plural(len(saved.Sayings), "prompt")
		}
	}
	return text
}
