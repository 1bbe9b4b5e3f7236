package reports

import (
	"fmt"
	"math"
	"slices"
)

// curve draws a sweep as a picture's first panel.
func (p *picture) curve(s *sweep) {
	const height, left, right = 200.0, svgMargin + 48, svgWidth - svgMargin
	curves, bottom, top := s.plot()
	if len(slices.Concat(curves...)) == 0 {
		return
	}
	p.y += 34
	p.text("strong", svgMargin, p.y, 18, fit(s.title(), 20, svgWidth-2*svgMargin))
	for _, sentence := range s.findings() {
		p.wrapped("", 13, sentence)
	}
	p.y += 22 + height
	step, slot := roundStep((top-bottom)/4), (right-left)/float64(len(s.ticks))
	bottom, top = step*math.Floor(bottom/step), step*math.Ceil(max(top, bottom+step)/step)
	floor := p.y
	x := func(tick int) float64 { return left + slot*(float64(tick)+0.5) }
	y := func(ratio float64) float64 { return floor - height*(ratio-bottom)/(top-bottom) }
	for level := bottom; level < top+step/2; level += step {
		p.level("rule", left, right, y(level))
		p.text("muted end", left-6, y(level)+4, 12, fmt.Sprintf("%.4g×", level))
	}
	p.level("even", left, right, y(1))
	every := 1 + len(s.ticks)/16
	for i := 0; i < len(s.ticks); i += every {
		p.text("muted middle", x(i), floor+18, 12, fit(s.ticks[i], 12, slot*float64(every)))
	}
	p.y += 20
	for i, points := range curves {
		p.strand(i, points, func(tick int) float64 { return x(tick) + min(slot/2, 6*float64(len(curves)))*spread(i, len(curves)) }, y)
		if len(curves) > 1 {
			p.y += 18
			p.printf(`<circle class="%s" cx="%g" cy="%g" r="4.5"/>`, armColour(i), left+5, p.y-4)
			p.text("", left+16, p.y, 12, fit(s.curves[i].label, 12, right-left-16))
		}
	}
	p.wrapped("muted", 11, s.caption())
	p.y += 18
	p.divide()
}

// strand draws one curve. Its line is a thin filled shape, since the picture's colours are fills.
func (p *picture) strand(curve int, points []plotted, x func(int) float64, y func(float64) float64) {
	var last *plotted
	for i, next := range points {
		if isSound(next.Entry) {
			if last != nil {
				p.printf(`<path class="%s" d="M%.1f %.1fv2L%.1f %.1fv-2Z"/>`, armColour(curve), x(last.tick), y(last.ratio)-1, x(next.tick), y(next.ratio)+1)
			}
			last = &points[i]
		}
		p.printf(`<rect class="%s" x="%.1f" y="%.1f" width="3" height="%.1f"/>`, next.colour(curve), x(next.tick)-1.5, y(next.high), y(next.low)-y(next.high))
		p.printf(`<circle class="leg %s" cx="%.1f" cy="%.1f" r="4"/>`, next.colour(curve), x(next.tick), y(next.ratio))
	}
}

// roundStep returns the least of 1, 2 or 5 times a power of ten that is no smaller than step, nor than 0.01.
func roundStep(step float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(max(step, 0.01))))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*power >= step {
			return multiple * power
		}
	}
	return 10 * power
}
