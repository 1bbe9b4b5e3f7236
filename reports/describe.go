package reports

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/records"
)

func describeModel(m records.Model) string {
	if m.Seeded {
		return m.Name + " (seeded weights, not trained ones)"
	}
	return m.Name
}

func describeDevice(d records.Device) string {
	details := distinct([]string{d.Model, d.Driver})
	if d.Assumed {
		details = append(details, "assumed, as no device was named")
	}
	if d.Simulated {
		details = append(details, "simulated")
	}
	if len(details) == 0 {
		return d.Name
	}
	return d.Name + " (" + strings.Join(details, "; ") + ")"
}

// setting says what ran where.
func setting(e *records.Entry) []fact {
	c := &e.Campaign
	facts := []fact{{"name", c.Name}, {"params", c.Params.String()}, {"model", describeModel(c.Model)}, {"device", describeDevice(c.Device)}}
	for _, arm := range c.Arms {
		var own []string
		if arm.Model != nil {
			own = append(own, "model "+describeModel(*arm.Model))
		}
		if arm.Device != nil {
			own = append(own, "device "+describeDevice(*arm.Device))
		}
		if arm.Head == "bf16" {
			own = append(own, "a BF16 head")
		}
		if own != nil {
			facts = append(facts, fact{"except", arm.Name + " has " + strings.Join(own, " and ")})
		}
	}
	if w := c.TimedWorkload(); w != nil {
		facts = append(facts, fact{"work", describeWork(c.Task, w) + " in each leg; " + describeTriples(e)})
	}
	facts = append(facts, fact{"prompts", describeSource(c.PromptsFrom)})
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

func describeSource(source *records.PromptSource) string {
	switch {
	case source == nil:
		return ""
	case source.Seed == nil:
		return fmt.Sprintf("all %d of %s (sha256 %.12s)", source.Total, source.File, source.Digest)
	}
	return fmt.Sprintf("%d of the %d in %s (sha256 %.12s), drawn with seed %d", source.Taken, source.Total, source.File, source.Digest, *source.Seed)
}

func describeTriples(e *records.Entry) string {
	text := plural(len(order(e)), "triple")
	if looks := e.Campaign.Looks; looks != nil {
		text += " (auto, with looks after " + strings.ReplaceAll(strings.Trim(fmt.Sprint(looks), "[]"), " ", ", ") + ")"
	}
	return text
}

func describeWork(task records.Task, w *records.Workload) string {
	text := fmt.Sprintf("%s × %s (%d for warm-up)", describeRepeat(task, w), plural(w.Repeat, "repeat"), w.Warmup)
	if w.Concurrency > 1 {
		text += fmt.Sprintf(" with %d requests at once", w.Concurrency)
	}
	return text
}

func describePrompt(p records.Prompt) string {
	const most = 80
	if p.Text == "" && p.IDs == nil && p.Messages == nil && p.Length > 0 {
		return fmt.Sprintf("{length: %d, variant: %d}", p.Length, p.Variant)
	}
	text := []rune(p.Text)
	if p.Text == "" {
		text = []rune(fmt.Sprint(p.IDs))
	}
	shown := string(text)
	if len(text) > most {
		shown = string(text[:most/2]) + "…" + string(text[len(text)-most/2:])
	}
	if p.Text != "" {
		shown = strconv.Quote(shown)
	}
	if len(p.IDs) > 0 {
		shown += " (" + plural(len(p.IDs), "token") + ")"
	}
	return shown
}
