package reports

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
)

// A seriesCard stands for a series in a list.
type seriesCard struct {
	*series
	Address, Badge, Summary, Failing string
	Tone                             tone
	Sketch                           template.HTML
}

func (s *series) card(at addresses) seriesCard {
	card := seriesCard{series: s, Address: at.series(s), Failing: s.failing(), Summary: plural(len(s.Entries), "campaign")}
	card.Badge, card.Tone = s.badge()
	if arms := s.latest().Campaign.Arms; len(arms) > 0 {
		l := line{arm: arms[len(arms)-1].Name, unit: unitOf(s.latest())}
		var values []float64
		for _, e := range s.Entries {
			if value := l.value(e); value != nil && isSound(e) {
				values = append(values, *value)
			}
		}
		if values != nil {
			card.Summary += fmt.Sprintf("; %s last ran clean at %s", l.arm, l.format(values[len(values)-1]))
		}
		card.Sketch = sketch(values)
	}
	return card
}

// sketch draws values from zero as a small line, which needs no script.
func sketch(values []float64) template.HTML {
	if len(values) < 2 || slices.Max(values) <= 0 {
		return ""
	}
	var path strings.Builder
	top, count := slices.Max(values), min(len(values), mostPoints)
	for i := range count {
		value := values[i*(len(values)-1)/(count-1)]
		fmt.Fprintf(&path, "%.1f,%.1f ", 200*float64(i)/float64(count-1), 40-38*value/top)
	}
	return template.HTML(`<svg class="sketch" viewBox="0 0 200 40" preserveAspectRatio="none" aria-hidden="true"><polyline points="` + path.String() + `"/></svg>`)
}
