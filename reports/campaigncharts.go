package reports

import (
	"fmt"
	"slices"

	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/capbench/capbench/records"
)

// A painter draws one campaign's charts. Each is nil if it would have nothing in it.
type painter struct {
	*records.Entry
	arms []string // of the whole page, so that an arm keeps its colour
	at   addresses
	logs map[string]bool // the names of those that the site has
}

// short is an arm's label where there is room for only so many letters.
func (p painter) short(arm string, most int) string { return shortened(p.arms, most)[arm] }

// look greys out a campaign whose figures must not be used.
func (p painter) look(arm string) legendItem {
	look := armLegend(max(slices.Index(p.arms, arm), 0), arm)
	if !isSound(p.Entry) {
		look.Colour = "void"
	}
	return look
}

// titled keeps a campaign's failure with its chart, which may be cut out and shown alone.
func (p painter) titled(title string) string { return qualified(title, mark(p.Entry)) }

// legPoint leads to the leg's row.
func (p painter) legPoint(x, y any, arm string, leg records.LegSpeed) opts.ScatterData {
	tip := []string{arm, rate(new(leg.Speed())) + " " + unitOf(p.Entry), fmt.Sprintf("leg %d, in triple %d", leg.Leg, leg.Triple), commitTip(p.Entry, arm)}
	if !slices.ContainsFunc(p.Legs, func(kept records.Leg) bool { return kept.Number == leg.Leg }) {
		return point(x, y, tip...)
	}
	return linked(point(x, y, tip...), p.section(legSection(leg.Leg)))
}

func (p painter) speeds() *chart {
	var rows []string
	var bars []opts.BarData
	var legs []opts.ScatterData
	for _, arm := range verdictOf(p.Entry).Arms {
		if arm.Speed() == nil {
			continue
		}
		for i, leg := range arm.Legs {
			legs = append(legs, p.legPoint(leg.Speed(), float64(len(rows))+0.34*spread(i, len(arm.Legs)), arm.Name, leg))
		}
		speed := timedRate(p.Entry, &arm)
		rows = append(rows, p.short(arm.Name, 24)+": "+speed)
		bars = append(bars, bar(*arm.Speed(), p.look(arm.Name).Colour, arm.Name, speed, "the median of "+plural(len(arm.Legs), "leg"), commitTip(p.Entry, arm.Name)))
	}
	if rows == nil {
		return nil
	}
	c := rowChart(p.titled("Speed"), "Bars are medians, in "+unitOf(p.Entry)+". Each dot is a leg: a fresh process.", rows, opts.XAxis{Type: "value"})
	c.addBars(bars)
	c.addPoints(legendItem{Colour: "ink", Shape: shapes[0]}, 6, legs, onRows)
	return c
}

func (p painter) ratios() *chart {
	var rows []string
	comparisons := slices.DeleteFunc(slices.Clone(verdictOf(p.Entry).Comparisons), func(c records.Comparison) bool { return c.Ratio == nil })
	widest := 1.0
	for _, c := range comparisons {
		rows = append(rows, p.short(c.Arm, 16)+" ÷ "+p.short(c.Baseline, 16)+": "+qualified(shortRatio(c)))
		widest = max(widest, *c.Ratio)
	}
	if rows == nil {
		return nil
	}
	band := p.Campaign.Limits.Equivalence
	caption := fmt.Sprintf("Paired, with 95%% intervals. The band is equivalence, ±%.4g%%.", 100*band)
	c := rowChart(p.titled("Ratios"), caption, rows, opts.XAxis{Type: "value", Scale: opts.Bool(true)})
	// An unseen line keeps the band in view.
	c.addLine(opts.LineStyle{Opacity: opts.Float(0)}, []opts.ScatterData{point(1-band, 0), point(1+band, 0)}, onRows, shaded(1-band, 1+band, "void"))
	c.addLine(evenLine, []opts.ScatterData{point(1, -0.5), point(1, float64(len(rows))-0.5)}, onRows)
	for row, pair := range comparisons {
		look := p.look(pair.Arm)
		if pair.Low != nil && pair.High != nil {
			// Two triples can give a bound so far out that nothing else would be seen. The label has it.
			c.addLine(opts.LineStyle{Color: look.Colour, Width: 4}, []opts.ScatterData{point(*pair.Low, row), point(min(*pair.High, 5*widest), row)}, onRows)
		}
		tip := []string{pairName(pair), formatted("%.3f", pair.Ratio) + ": " + speedVerdict(p.Entry, pair), "95% interval " + interval(pair), commitTip(p.Entry, pair.Arm)}
		c.addPoints(legendItem{Colour: look.Colour, Shape: shapes[0]}, 11, []opts.ScatterData{linked(point(*pair.Ratio, row, tip...), p.section("figures"))}, onRows)
	}
	return c
}

func (p painter) drift() *chart {
	c := &chart{
		Title: p.titled("Legs in run order"), Height: 230,
		Caption: "Each leg against its arm's median. Arms that rise or fall together show drift, which pairing cancels.",
	}
	var order []int
	for _, arm := range verdictOf(p.Entry).Arms {
		for _, leg := range arm.Legs {
			order = append(order, leg.Leg)
		}
	}
	slices.Sort(order)
	if len(order) < 2 {
		return nil
	}
	c.plot = newPlot(opts.XAxis{Type: "category", Data: order}, opts.YAxis{Type: "value", AxisLabel: &opts.AxisLabel{Formatter: "{value}%"}})
	for _, arm := range verdictOf(p.Entry).Arms {
		if arm.Speed() == nil || *arm.Speed() <= 0 {
			continue
		}
		var points []opts.ScatterData
		for _, leg := range arm.Legs {
			place, _ := slices.BinarySearch(order, leg.Leg)
			points = append(points, p.legPoint(place, 100*(leg.Speed() / *arm.Speed() - 1), arm.Name, leg))
		}
		c.addStrand(p.look(arm.Name), 10, points)
	}
	return c
}

// partings shows how far each pair of arms agreed, if any pair parts at a token.
func (p painter) partings() *chart {
	var rows []string
	var same, rest []opts.BarData
	for _, pair := range verdictOf(p.Entry).Comparisons {
		d := pair.Difference
		if d == nil || d.InText {
			continue
		}
		length := d.Step + 1
		for _, w := range p.Campaign.Workloads {
			if w.Name == d.Workload {
				length = max(length, w.MaxTokens)
			}
		}
		where := fmt.Sprintf("%s at step %d", d.Verdict, d.Step)
		rows = append(rows, p.short(pair.Arm, 16)+", "+p.short(pair.Baseline, 16)+": "+where)
		same = append(same, bar(d.Step, "void", "both said", d.Before))
		rest = append(rest, bar(length-d.Step, "arm5", where, d.Sides[0].Arm+": "+d.Sides[0].After, d.Sides[1].Arm+": "+d.Sides[1].After))
	}
	if rows == nil {
		return nil
	}
	c := rowChart("Where the tokens part", "The steps of the first generation in which the two arms differ.", rows, opts.XAxis{Type: "value", MinInterval: 1})
	c.addBars(same)
	c.addBars(rest)
	c.Legend = []legendItem{{"the same tokens", "void", shapes[1]}, {"from the first that differs", "arm5", shapes[1]}}
	return c
}

// tokenTime splits each arm's token into the device's work and the rest, which is all that capture can win.
func (p painter) tokenTime() *chart {
	title := "A token's time"
	var rows []string
	var busy, idle []opts.BarData
	for _, arm := range verdictOf(p.Entry).Arms {
		seconds, known := arm.PerToken[records.BusySeconds]
		if arm.PerCall != nil {
			title = "A call's time"
			seconds, known = arm.PerCall[records.BusySeconds]
		}
		if !known || arm.Speed() == nil || *arm.Speed() <= 0 {
			continue
		}
		whole := 1e3 / *arm.Speed()
		working := min(1e3*seconds, whole) // the two may come from different legs
		rows = append(rows, fmt.Sprintf("%s: %.3g ms, idle %.0f%%", p.short(arm.Name, 24), whole, 100*(1-working/whole)))
		busy = append(busy, bar(working, p.look(arm.Name).Colour, arm.Name, fmt.Sprintf("busy for %.3g ms", 1e3*seconds)))
		idle = append(idle, bar(whole-working, "rule", arm.Name, fmt.Sprintf("idle for %.3g ms", whole-working)))
	}
	if rows == nil {
		return nil
	}
	caption := "In milliseconds. The device is busy in the coloured part. In the pale part it waits for the host, which is what capture can win."
	c := rowChart(p.titled(title), caption, rows, opts.XAxis{Type: "value"})
	c.addBars(busy)
	c.addBars(idle)
	return c
}
