package reports

import (
	"cmp"
	"slices"

	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/capbench/capbench/records"
)

var (
	failedLook    = legendItem{"failed or incomplete", "bad", "M2 0L5 3L8 0L10 2L7 5L10 8L8 10L5 7L2 10L0 8L3 5L0 2Z"}
	retractedLook = legendItem{"superseded or withdrawn", "void", "M0 5A5 5 0 1 1 10 5A5 5 0 1 1 0 5ZM2 5A3 3 0 1 0 8 5A3 3 0 1 0 2 5Z"}
)

func (s stretch) chart(title, caption string, ofRatios bool, pageArms []string) *chart {
	var places []string
	for _, e := range s.entries() {
		places = append(places, Printable(place(e)))
	}
	c := &chart{Title: title, Caption: caption, Height: 250}
	y := opts.YAxis{Type: "value"}
	if ofRatios {
		y = ratioAxis()
	}
	c.plot = newPlot(opts.XAxis{Type: "category", Data: places}, y)
	shown := slices.DeleteFunc(slices.Clone(s.lines), func(l line) bool { return (l.baseline != "") != ofRatios })
	size := min(10, max(5, 400/len(places)))
	for _, l := range shown {
		c.addStrand(armLegend(slices.Index(pageArms, l.arm), l.name()), size, s.points([]line{l}, isSound), s.bands(l)...)
	}
	for _, look := range []legendItem{failedLook, retractedLook} {
		points := s.points(shown, func(e *records.Entry) bool { return !isSound(e) && (e.Superseded != nil) == (look == retractedLook) })
		if points != nil {
			c.addPoints(look, size+2, points)
			c.Legend = append(c.Legend, look)
		}
	}
	return c
}

// bands shades the places at which a line has a step.
func (s stretch) bands(l line) (shading []layerOption) {
	for _, found := range s.steps {
		moved := slices.ContainsFunc(found.moves, func(m move) bool { return m.line == l })
		if moved && found.after > s.from && found.before < s.to-1 {
			shading = append(shading, shaded(max(found.before, s.from)-s.from, min(found.after, s.to-1)-s.from, string(found.tone())))
		}
	}
	return shading
}

func (s stretch) points(shown []line, picks func(*records.Entry) bool) (points []opts.ScatterData) {
	for i, e := range s.entries() {
		for _, l := range shown {
			if value := l.value(e); value != nil && picks(e) {
				tip := []string{l.name() + ": " + l.format(*value), standing(e), retraction(e), commitTip(e, l.arm), e.ID}
				points = append(points, linked(point(i, *value, tip...), cmp.Or(s.at.campaign(e.ID), "#row-"+fileName(e.ID))))
			}
		}
	}
	return points
}
