package reports

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports/internal/steps"
)

// falseAlarms is the most often that noise alone shows a step anywhere in a series.
const falseAlarms = 0.01

// A line is one figure followed through a series: an arm's speed or, with a baseline, its ratio to that.
type line struct{ arm, baseline, unit string }

func (l line) name() string {
	if l.baseline == "" {
		return l.arm
	}
	return l.arm + " ÷ " + l.baseline
}

// value is nil if the campaign lacks the figure.
func (l line) value(e *records.Entry) *float64 {
	if l.baseline != "" {
		return cmp.Or(againstFirst(e, l.arm), &records.Comparison{}).Ratio
	}
	return speedOf(e, l.arm)
}

func (l line) format(value float64) string {
	if l.baseline == "" {
		return rate(&value) + " " + l.unit
	}
	return fmt.Sprintf("%.3f×", value)
}

// linesOf returns each arm's speed, and then its ratio to the first arm.
func linesOf(c *records.Campaign) (all []line) {
	for _, arm := range c.Arms {
		all = append(all, line{arm: arm.Name, unit: c.Task.Unit()})
	}
	for _, arm := range c.Arms[min(1, len(c.Arms)):] {
		all = append(all, line{arm: arm.Name, baseline: c.Arms[0].Name})
	}
	return all
}

// A step is a place in a series at which one or more of its lines move to another level.
type step struct {
	series *series
	// It lies after the campaign at the index before, and no later than that at after.
	before, after int
	moves         []move
	lone          bool // only one campaign has the new level so far
}

// A move is one line's levels on each side of a step.
type move struct {
	line     line
	from, to float64
}

// findSteps looks only at campaigns whose speeds can be believed. The lines share the false alarms equally.
func (s *series) findSteps() {
	c := &s.latest().Campaign
	s.lines = linesOf(c)
	if c.Simulated() {
		return
	}
	for _, l := range s.lines {
		var logs []float64
		var places []int
		for i, e := range s.Entries {
			if value := l.value(e); isBelieved(e) && value != nil && *value > 0 {
				logs, places = append(logs, math.Log(*value)), append(places, i)
			}
		}
		for _, found := range steps.Find(logs, falseAlarms/float64(len(s.lines)), math.Log1p(c.Limits.Equivalence)) {
			s.add(step{s, places[found.Before], places[found.After], []move{{l, math.Exp(found.Old), math.Exp(found.New)}}, found.Lone})
		}
	}
	slices.SortStableFunc(s.steps, func(a, b step) int { return a.after - b.after })
}

// add joins a step of one line to another's that lies between the same commits. Where a base and a change are two
// arms, that is a campaign later for the base.
func (s *series) add(next step) {
	for i := range s.steps {
		known := &s.steps[i]
		there := s.Entries[next.after]
		sameCommit := shortCommit(commitOf(there, known.arm())) == shortCommit(commitOf(there, next.arm()))
		switch {
		case sameCommit && known.before < next.after && next.before < known.after:
			known.before, known.after = max(known.before, next.before), min(known.after, next.after)
		case sameCommit || known.heading() != next.heading():
			continue
		}
		known.moves = append(known.moves, next.moves...)
		return
	}
	s.steps = append(s.steps, next)
}

func (s step) arm() string { return s.moves[0].line.arm }

// isDrop goes by the speeds if any of them moved: a ratio also falls when its baseline gets faster.
func (s step) isDrop() bool {
	bySpeed := s.moves[0].line.baseline == ""
	return slices.ContainsFunc(s.moves, func(m move) bool { return m.to < m.from && (m.line.baseline == "") == bySpeed })
}

func (s step) tone() tone {
	if s.isDrop() {
		return toneBad
	}
	return toneGood
}

func (s step) ends() (before, after *records.Entry) {
	return s.series.Entries[s.before], s.series.Entries[s.after]
}

// heading names the commits between which the step lies.
func (s step) heading() string {
	before, after := s.ends()
	kind := "Rise"
	if s.isDrop() {
		kind = "DROP"
	}
	switch from, to := shortCommit(commitOf(before, s.arm())), shortCommit(commitOf(after, s.arm())); {
	case from == "" || to == "":
		return fmt.Sprintf("%s between campaigns %s and %s", kind, before.ID, after.ID)
	case from == to:
		return fmt.Sprintf("%s between two campaigns of commit %s", kind, from)
	default:
		return fmt.Sprintf("%s between commits %s and %s", kind, from, to)
	}
}

// remarks says what moved, what else may be the cause, and what to do.
func (s step) remarks() (said []string) {
	for _, m := range s.moves {
		verb := "rose"
		if m.to < m.from {
			verb = "fell"
		}
		said = append(said, fmt.Sprintf("%s %s %.1f%%, from %s to %s.", m.line.name(), verb, 100*math.Abs(m.to/m.from-1), m.line.format(m.from), m.line.format(m.to)))
	}
	before, after := s.ends()
	for _, changed := range [][3]string{
		{"host", before.Campaign.Host.Name, after.Campaign.Host.Name},
		{"driver", before.Campaign.Device.Driver, after.Campaign.Device.Driver},
	} {
		if changed[1] != changed[2] {
			said = append(said, fmt.Sprintf("The %s changed there too, from %q to %q.", changed[0], changed[1], changed[2]))
		}
	}
	if s.lone {
		said = append(said, "Only one campaign shows it so far: run it again.")
	}
	from, to := commitOf(before, s.arm()), commitOf(after, s.arm())
	if s.isDrop() && from != nil && to != nil && from.Commit != to.Commit && after.Campaign.Arms[0].Loop == "" {
		bisect := ShellLine("capbench", "bisect", fmt.Sprintf("%.12s", from.Commit), fmt.Sprintf("%.12s", to.Commit), fileOf(&after.Campaign))
		said = append(said, "If other commits lie between, run: "+bisect)
	}
	return said
}

// fileOf returns the file that a campaign ran, where its command leaves no doubt of that.
func fileOf(c *records.Campaign) string {
	if len(c.Command) > 2 && c.Command[1] == string(records.Run) && !strings.HasPrefix(c.Command[2], "-") {
		return c.Command[2]
	}
	return "CAMPAIGN.yaml"
}

// countSteps sums steps up, as in "1 DROP and 2 rises in speed", or is "".
func countSteps(all []step) string {
	drops := 0
	for _, s := range all {
		if s.isDrop() {
			drops++
		}
	}
	var parts []string
	if drops > 0 {
		parts = append(parts, strings.ToUpper(plural(drops, "drop")))
	}
	if drops < len(all) {
		parts = append(parts, plural(len(all)-drops, "rise"))
	}
	if parts == nil {
		return ""
	}
	return strings.Join(parts, " and ") + " in speed"
}
