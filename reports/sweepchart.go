package reports

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/capbench/capbench/records"
)

// caption says how to read the curve.
func (s *sweep) caption() string {
	caption := "Paired ratios of speed, with 95% intervals. Above 1, the arm named first is the faster."
	if slices.ContainsFunc(s.entries, func(e *records.Entry) bool { return !isSound(e) }) {
		caption += " A grey point must not be used."
	}
	return caption
}

// A plotted is one point of a curve, with its interval cut to what a chart has room for.
type plotted struct {
	*records.Entry
	tick             int
	ratio, low, high float64
}

// plot returns the points of each curve that have a ratio, and the range that holds them all and 1.
func (s *sweep) plot() (curves [][]plotted, bottom, top float64) {
	bottom, top = 1, 1
	for _, c := range s.curves {
		var points []plotted
		for tick, e := range c.points {
			if e == nil || e.Headline() == nil || e.Headline().Ratio == nil {
				continue
			}
			// Two triples can give a bound so far out that nothing else would be seen. The table has it.
			h := e.Headline()
			p := plotted{e, tick, *h.Ratio, *cmp.Or(h.Low, h.Ratio), min(*cmp.Or(h.High, h.Ratio), 3**h.Ratio)}
			points, bottom, top = append(points, p), min(bottom, p.low), max(top, p.high)
		}
		curves = append(curves, points)
	}
	return curves, bottom, top
}

func (p plotted) colour(curve int) string {
	if !isSound(p.Entry) {
		return "void"
	}
	return armColour(curve)
}

// sweepCharts returns nil unless the campaigns are a sweep in which some point has a ratio.
func sweepCharts(entries []*records.Entry, at addresses) []*chart {
	s := sweepOf(entries)
	if s == nil {
		return nil
	}
	curves, _, _ := s.plot()
	if len(slices.Concat(curves...)) == 0 {
		return nil
	}
	if len(curves) > 1 { // a line for each arm of each curve could not be read
		return []*chart{s.ratioChart(curves, at)}
	}
	return []*chart{s.ratioChart(curves, at), s.speedChart(curves[0], at)}
}

func (s *sweep) newChart(title, caption string, y opts.YAxis) *chart {
	ticks := make([]string, len(s.ticks))
	for i, tick := range s.ticks {
		ticks[i] = Printable(clip(tick, 24))
	}
	return &chart{Title: title, Caption: caption, Height: 280, plot: newPlot(opts.XAxis{Type: "category", Data: ticks}, y)}
}

func (s *sweep) ratioChart(curves [][]plotted, at addresses) *chart {
	c := s.newChart(s.title(), s.caption(), ratioAxis())
	c.addLine(evenLine, []opts.ScatterData{point(0, 1), point(len(s.ticks)-1, 1)})
	for i, points := range curves {
		look := armLegend(i, s.curves[i].label)
		if len(curves) > 1 {
			c.Legend = append(c.Legend, look)
		}
		var through []opts.ScatterData
		for _, p := range points {
			h := p.Headline()
			tip := []string{p.Campaign.Params.String(), fmt.Sprintf("%.3f: %s", p.ratio, pointSpeed(p.Entry)), "95% interval " + interval(*h), commitTip(p.Entry, h.Arm)}
			dot := linked(point(p.tick, p.ratio, tip...), at.campaign(p.ID))
			c.addLine(opts.LineStyle{Color: p.colour(i), Width: 3}, []opts.ScatterData{point(p.tick, p.low), point(p.tick, p.high)})
			c.addPoints(legendItem{Colour: p.colour(i), Shape: look.Shape}, 10, []opts.ScatterData{dot})
			if isSound(p.Entry) {
				through = append(through, dot)
			}
		}
		c.addLine(opts.LineStyle{Color: look.Colour, Width: 1.5}, through)
	}
	return c
}

func (s *sweep) speedChart(points []plotted, at addresses) *chart {
	unit := unitColumnOf(s.entries).heading
	c := s.newChart(unit+" by "+s.axis(), "Each arm's median, in the campaigns that are clean. Points are not paired with each other.", opts.YAxis{Type: "value"})
	for i, arm := range armNames(s.entries) {
		var dots []opts.ScatterData
		for _, p := range points {
			if speed := speedOf(p.Entry, arm); speed != nil && isSound(p.Entry) {
				tip := []string{p.Campaign.Params.String(), arm + ": " + rate(speed) + " " + unitOf(p.Entry), commitTip(p.Entry, arm)}
				dots = append(dots, linked(point(p.tick, *speed, tip...), at.campaign(p.ID)))
			}
		}
		c.addStrand(armLegend(i, arm), 10, dots)
	}
	return c
}
