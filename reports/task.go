package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/internal/outputs"
	"github.com/capbench/capbench/records"
)

// unitOf is that of a campaign's speeds.
func unitOf(e *records.Entry) string { return e.Campaign.Task.Unit() }

// saidIn names what a campaign's arms must agree on.
func saidIn(e *records.Entry) string {
	return map[records.Task]string{records.Generate: "tokens", records.Decide: "answers", records.Forward: "outputs"}[e.Campaign.Task]
}

func capitalised(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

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

// requestTable has the time of a decision in each bucket of length.
func requestTable(e *records.Entry) *Table {
	t := &Table{Header: []string{"arm", "requests up to", "a request", unitOf(e)}, Right: []int{1, 2, 3}}
	for _, arm := range verdictOf(e).Arms {
		for _, bucket := range arm.Requests {
			speed := unknown
			if bucket.Rate > 0 {
				speed = rate(&bucket.Rate)
			}
			t.Add(arm.Name, strconv.Itoa(bucket.UpTo), fmt.Sprintf("%.2f ms", 1e3*bucket.Seconds), speed)
		}
	}
	return t
}

// taskFields are the CSV's for a task that makes no tokens, whose tok_s is empty.
func taskFields(e *records.Entry, arm records.ArmResult, leg *records.LegSpeed) []fact {
	legRate := ""
	if leg != nil && leg.Rate > 0 {
		legRate = exact(&leg.Rate)
	}
	return []fact{{"task", e.Campaign.Task.String()}, {"unit", verdictOf(e).Unit}, {"rate", exact(arm.Rate)}, {"leg_rate", legRate}}
}

func explainMismatch(m *records.Mismatch) parting {
	p := parting{Heading: fmt.Sprintf("%s differs from %s in call %d", m.Arms[1], m.Arms[0], m.Call)}
	labels := m.Arms
	if labels[0] == labels[1] {
		p.Heading = fmt.Sprintf("%s disagrees with itself in call %d", labels[0], m.Call)
		labels = [2]string{"at first", "then"}
	}
	p.Facts = []fact{{"where", fmt.Sprintf("leg %d (%s), repeat %d", m.Leg, m.Workload, m.Repeat)}}
	if m.Unlike != "" {
		p.Facts = append(p.Facts, fact{"tensor", m.Tensor + " " + m.Unlike})
		return p
	}
	p.Facts = append(p.Facts,
		fact{"element", outputs.Element(m.Tensor, m.Index)}, fact{labels[0], m.Expected}, fact{labels[1], m.Got},
		fact{"tolerance", fmt.Sprintf("%.3g there; %d of the tensor's %s are past theirs", m.Allowed, m.Over, plural(m.Elements, "value"))})
	if m.Cause != "" {
		p.Facts = append(p.Facts, fact{"cause", m.Cause})
	}
	return p
}

func explainDisagreements(c records.Comparison) parting {
	p := parting{Heading: fmt.Sprintf("%s and %s differ on the top choice of %s", c.Arm, c.Baseline, plural(len(c.Disagreements), "question"))}
	for _, d := range c.Disagreements {
		p.Facts = append(p.Facts, fact{"question", fmt.Sprintf("%q in request %d of workload %s (%s)", clip(d.Question, 80), d.Prompt, d.Workload, plural(d.InputTokens, "token"))})
		for side, arm := range []string{c.Baseline, c.Arm} {
			var options []string
			for _, option := range d.TopTwo[side] {
				options = append(options, fmt.Sprintf("%q %.6g", clip(option.Key, 80), option.Probability))
			}
			p.Facts = append(p.Facts, fact{"  " + arm, strings.Join(options, ", then ")})
		}
	}
	return p
}
