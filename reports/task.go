package reports

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// unitOf is that of a campaign's speeds.
func unitOf(e *records.Entry) string { return e.Campaign.Task.Unit() }

// saidIn names what a campaign's arms must agree on.
func saidIn(e *records.Entry) string {
	switch e.Campaign.Task {
	case records.Generate:
		return "tokens"
	case records.Decide:
		return "answers"
	}
	return "outputs"
}

// gateName calls the gate of tokens after what the campaign's arms say.
func gateName(e *records.Entry, gate records.Gate) string {
	if gate == records.GateTokens {
		return saidIn(e)
	}
	return string(gate)
}

// A unitColumn shows the speeds of several campaigns. If their units differ, each cell has its own.
type unitColumn struct {
	heading string
	mixed   bool
}

func unitColumnOf(entries []*records.Entry) unitColumn {
	if len(entries) == 0 {
		return unitColumn{heading: records.Generate.Unit()}
	}
	if slices.ContainsFunc(entries, func(e *records.Entry) bool { return unitOf(e) != unitOf(entries[0]) }) {
		return unitColumn{heading: "rate", mixed: true}
	}
	return unitColumn{heading: unitOf(entries[0])}
}

func (c unitColumn) cell(e *records.Entry, figures string) string {
	if c.mixed && figures != unknown {
		return figures + " " + unitOf(e)
	}
	return figures
}

// describeRepeat says what one repeat of a workload does.
func describeRepeat(task records.Task, w *records.Workload) string {
	switch task {
	case records.Forward:
		return fmt.Sprintf("%s on %s", plural(w.Calls, "call"), plural(w.Inputs, "input"))
	case records.Decide:
		return plural(len(w.Prompts), "request")
	}
	return fmt.Sprintf("%s × %d tokens", plural(len(w.Prompts), "prompt"), w.MaxTokens)
}

// describeAgreement gives the limits within which a campaign's arms agree.
func describeAgreement(c *records.Campaign) string {
	switch c.Task {
	case records.Forward:
		tolerance := func(set *float64) string { return cmp.Or(exact(set), "by type") }
		return fmt.Sprintf("atol %s and rtol %s", tolerance(c.Limits.Absolute), tolerance(c.Limits.Relative))
	case records.Decide:
		return describeKLLimits(c.Limits)
	}
	return fmt.Sprintf("a near-tie within %.4g nats", c.Limits.NearTie)
}

func describeKLLimits(l records.Limits) string {
	return fmt.Sprintf("mean KL up to %g, max KL up to %g, %s", l.MeanKL, l.MaxKL, plural(l.Disagreements, "disagreement"))
}
