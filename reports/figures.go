package reports

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/records"
)

// figures returns the tables of one campaign.
func figures(e *records.Entry) []*Table {
	tables := []*Table{armTable(e), comparisonTable(e), earlierTable(e)}
	if e.Campaign.Task == records.Decide {
		tables = append(tables, bucketTable(e), requestTable(e))
	}
	if e.Campaign.Mode == records.Compare {
		tables = []*Table{batteryTable(e), tokenTable(e), bucketTable(e), passedTable(e)}
	}
	var void []*Table
	if e.Superseded != nil {
		void = tables
	} else if !isSound(e) && e.Campaign.Mode != records.Compare {
		void = tables[1:] // the ratios: each arm's own figures may be the evidence
	}
	for _, t := range void {
		for row := range t.Rows {
			t.struck = append(t.struck, row)
		}
	}
	return slices.DeleteFunc(tables, func(t *Table) bool { return len(t.Rows) == 0 })
}

func armTable(e *records.Entry) *Table {
	t := &Table{Header: []string{"arm", unitOf(e), "slowest leg", "fastest leg", "of limit", "replays a leg", "timing"}, Right: []int{1, 2, 3, 4, 5}}
	for _, arm := range verdictOf(e).Arms {
		slowest, fastest := extremes(arm)
		t.Add(arm.Name, rate(arm.Speed()), rate(slowest), rate(fastest), ofLimit(arm), replays(arm), arm.Timing)
	}
	t.dropBlank("of limit", "timing")
	return t
}

// details lists each arm's further figures. One that all arms share is given once.
func details(e *records.Entry) []fact {
	var facts []fact
	arms := verdictOf(e).Arms
	for i, arm := range arms {
		for _, detail := range arm.Details {
			lacks := func(other records.ArmResult) bool { return !slices.Contains(other.Details, detail) }
			if len(arms) == 1 || slices.ContainsFunc(arms, lacks) {
				facts = append(facts, fact{arm.Name + ", " + detail.Label, detail.Value})
			} else if i == 0 {
				facts = append(facts, fact{"every arm, " + detail.Label, detail.Value})
			}
		}
	}
	if slices.ContainsFunc(arms, runsFromCache) {
		facts = append(facts, fact{"limit", "the model fits in the processor's caches, so the memory's bandwidth does not bound its speed"})
	}
	return facts
}

// earlierTable sets each arm against an earlier campaign, if that was asked for.
func earlierTable(e *records.Entry) *Table {
	t := &Table{Header: []string{"arm", "against, not paired", "ratio", "95% interval"}, Right: []int{2, 3}}
	if e.Ruling != nil && !e.Ruling.Paired {
		for _, r := range e.Ruling.Ratios {
			t.Add(r.Arm, r.Baseline, formatted("%.3f", r.Ratio), between(r.Low, r.High))
		}
	}
	return t
}

func comparisonTable(e *records.Entry) *Table {
	t := &Table{Header: []string{"comparison", "ratio", "95% interval", "speed", saidIn(e)}, Right: []int{1, 2}, stacks: true}
	for _, c := range verdictOf(e).Comparisons {
		t.Add(pairName(c), formatted("%.3f", c.Ratio), interval(c), speedVerdict(e, c), tokenVerdict(c))
	}
	return t
}

func tokenVerdict(c records.Comparison) string {
	if c.Tokens == records.Nondeterministic || c.Tokens == records.Degenerate {
		return string(c.Tokens) // the failed check has the details, which are long
	}
	return fmt.Sprintf("%s (%s)", c.Tokens, c.Coverage)
}

func batteryTable(e *records.Entry) *Table {
	t := &Table{Header: []string{"workload", "legs", "what it tries"}, Right: []int{1}}
	for _, w := range e.Campaign.With(e.Legs).Workloads {
		legs := 0
		for _, leg := range e.Legs {
			if leg.Workload == w.Name && leg.Ordinary() && leg.Error == "" && (leg.LeftOut == "" || len(leg.Generations) > 0) {
				legs++
			}
		}
		for i, purpose := range strings.Split(w.Purpose, "; ") {
			if i == 0 {
				t.Add(w.Name, strconv.Itoa(legs), purpose)
			} else {
				t.Add("", "", purpose)
			}
		}
	}
	return t
}

func tokenTable(e *records.Entry) *Table {
	t := &Table{Header: []string{"arm", "against", saidIn(e)}}
	for _, c := range verdictOf(e).Comparisons {
		t.Add(c.Arm, c.Baseline, tokenVerdict(c))
	}
	return t
}

func bucketTable(e *records.Entry) *Table {
	t := &Table{Header: []string{"arm", "against", "prompts up to", "steps", "mean KL", "max KL", "same top choice"}, Right: []int{2, 3, 4, 5, 6}}
	if e.Campaign.Task == records.Decide {
		t.Header[2], t.Header[3] = "requests up to", "questions"
	}
	for _, c := range verdictOf(e).Comparisons {
		for _, b := range c.Buckets {
			if b.Agreement != nil {
				t.Add(c.Arm, c.Baseline, strconv.Itoa(b.UpTo), strconv.Itoa(b.Steps),
					formatted("%.2g", b.MeanKL), formatted("%.2g", b.MaxKL), fmt.Sprintf("%.1f%%", 100**b.Agreement))
			}
		}
	}
	return t
}

// passedTable has each arm's own checks, since in a proof what passed is the result.
func passedTable(e *records.Entry) *Table {
	t := &Table{Header: []string{"arm", "passed", "evidence"}, stacks: true}
	passed, arms := checksWith(verdictOf(e), records.Pass), armNames([]*records.Entry{e})
	slices.SortStableFunc(passed, func(a, b records.Check) int { return slices.Index(arms, a.Arm) - slices.Index(arms, b.Arm) })
	for _, check := range passed {
		if check.Baseline == "" {
			t.Add(check.Arm, gateName(e, check.Gate), check.Detail)
		}
	}
	return t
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

// sayings quotes the first prompt and its continuation: once if the arms agree, and else for each.
func sayings(e *records.Entry) []fact {
	var facts []fact
	differ := false
	for _, arm := range verdictOf(e).Arms {
		if arm.Text != "" {
			facts = append(facts, fact{arm.Name, strconv.Quote(clip(arm.Text, 600))})
			differ = differ || facts[len(facts)-1].Value != facts[0].Value
		}
	}
	if facts == nil || len(e.Campaign.Workloads) == 0 || len(e.Campaign.Workloads[0].Prompts) == 0 {
		return nil
	}
	if !differ {
		facts = []fact{{"text", facts[0].Value}}
	}
	return append([]fact{{"prompt", describePrompt(e.Campaign.Workloads[0].Prompts[0])}}, facts...)
}
