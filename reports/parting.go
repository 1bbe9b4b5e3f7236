package reports

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/capbench/capbench/internal/outputs"
	"github.com/capbench/capbench/records"
)

// A parting explains one place where two arms differ.
type parting struct {
	Heading string
	Facts   []fact
}

// partings explains each comparison that has a difference. One that only repeats another with a second baseline
// is left out.
func partings(e *records.Entry) []parting {
	var all []parting
	seen := map[string]bool{}
	for _, c := range verdictOf(e).Comparisons {
		if d := c.Difference; d != nil {
			key := fmt.Sprint(d.Sides[1].Arm, d.Workload, d.Prompt, d.Step, d.Sides[0].After, d.Sides[1].After, c.Tokens)
			if seen[key] {
				continue
			}
			seen[key] = true
			all = append(all, explain(e.Campaign.With(e.Legs), d, false))
		}
		if m := c.Mismatch; m != nil && !seen[m.Arms[1]+m.From+m.To] {
			seen[m.Arms[1]+m.From+m.To] = true
			all = append(all, explainMismatch(m))
		}
		if c.Disagreements != nil {
			all = append(all, explainDisagreements(c))
		}
		if c.Fault != nil {
			all = append(all, explain(e.Campaign.With(e.Legs), c.Fault, true))
		}
		if c.Tensors != nil && (c.Tensors.Name != "" || c.Difference != nil || c.Tensors.Files != nil) {
			all = append(all, explainTensors(c))
		}
	}
	return all
}

func placeOf(d *records.Difference) string {
	if d.InText {
		return fmt.Sprintf("character %d", d.Step)
	}
	return fmt.Sprintf("step %d", d.Step)
}

func explain(c *records.Campaign, d *records.Difference, afterTie bool) parting {
	labels := [2]string{d.Sides[0].Arm, d.Sides[1].Arm}
	p := parting{Heading: fmt.Sprintf("%s parts from %s at %s: %s", labels[1], labels[0], placeOf(d), d.Verdict)}
	if afterTie {
		p.Heading = "After the tie, fed the same tokens, " + p.Heading
	}
	if labels[0] == labels[1] {
		p.Heading = fmt.Sprintf("%s disagrees with itself at %s: %s", labels[0], placeOf(d), d.Verdict)
		for i, side := range d.Sides {
			labels[i] = fmt.Sprintf("leg %d, repeat %d", side.Leg, side.Repeat)
		}
		if labels[0] == labels[1] { // a workload asked the same twice
			labels = [2]string{labels[0] + ", this time", labels[1] + ", another time"}
		}
	}
	for _, w := range c.Workloads {
		if w.Name == d.Workload && d.Prompt >= 0 && d.Prompt < len(w.Prompts) {
			p.Facts = append(p.Facts, fact{"prompt", fmt.Sprintf("%s, number %d of workload %s", describePrompt(w.Prompts[d.Prompt]), d.Prompt, w.Name)})
		}
	}
	if d.Before != "" {
		p.Facts = append(p.Facts, fact{"both said", strconv.Quote(d.Before)})
	}
	for i, side := range d.Sides {
		said := "nothing more"
		if side.After != "" {
			said = "then " + strconv.Quote(side.After)
		}
		p.Facts = append(p.Facts, fact{labels[i], said})
		if len(side.Best) > 0 {
			p.Facts = append(p.Facts, fact{"", "logits: " + describeChoices(side.Best)})
		}
	}
	return p
}

func describeChoices(choices []records.Choice) string {
	var parts []string
	for _, choice := range choices {
		part := fmt.Sprintf("[%d]", choice.Token)
		if choice.Text != "" {
			part += " " + strconv.Quote(choice.Text)
		}
		part += fmt.Sprintf(" %.7g", choice.Logit)
		if choice.Unrounded != nil {
			part += fmt.Sprintf(" (%.7g before rounding)", *choice.Unrounded)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func explainTensors(c records.Comparison) parting {
	t := c.Tensors
	p := parting{Heading: fmt.Sprintf("Inside step %d of %s, against %s", t.Step, c.Arm, c.Baseline)}
	where := "operation " + t.Operation
	if t.Layer != nil {
		where = fmt.Sprintf("layer %d, %s", *t.Layer, where)
	}
	switch {
	case t.Name == "":
		p.Facts = []fact{{"first tensor", "none differs by more than rounding"}}
	case t.NonFinite:
		p.Facts = []fact{{"first tensor", fmt.Sprintf("%s (%s)", t.Name, where)}, {"largest error", "it has values that are not finite"}}
	default:
		p.Facts = []fact{
			{"first tensor", fmt.Sprintf("%s (%s)", t.Name, where)},
			{"largest error", fmt.Sprintf("%.3g, among values up to %.3g", t.LargestError, t.Scale)},
		}
	}
	for _, file := range t.Files {
		p.Facts = append(p.Facts, fact{"dump", file})
	}
	return p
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
