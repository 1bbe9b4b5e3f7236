package reports

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// The picture's columns, in pixels.
const (
	svgWidth  = 760.0
	svgMargin = 20.0
	rowHeight = 34.0

	speedColumn = 72.0
	limitColumn = 64.0
	ratioColumn = 76.0
	boundColumn = 100.0
)

// longestName is how many letters of an arm's name the picture has room for.
const longestName = 20

// svgStyle gives the picture a ground of its own. It then stays readable where a site's theme is not the one that
// the browser tells an image about.
const svgStyle = `text{font-family:-apple-system,BlinkMacSystemFont,"Segoe UI","Noto Sans",Helvetica,Arial,sans-serif;fill:#1f2328;font-variant-numeric:tabular-nums}
.ground{fill:#fff;stroke:#d1d9e0}.rule{stroke:#d1d9e0}.even{stroke:#818b98;stroke-dasharray:4 3}.muted{fill:#59636e}.bar{fill-opacity:.5}.leg{stroke:#1f2328;stroke-width:.6}
.strong{font-weight:600}.struck{text-decoration:line-through;fill:#59636e}.end{text-anchor:end}.middle{text-anchor:middle}
.arm0{fill:#0072b2}.arm1{fill:#e69f00}.arm2{fill:#009e73}.arm3{fill:#cc79a7}.arm4{fill:#56b4e9}.arm5{fill:#d55e00}.void{fill:#818b98}
text.good{fill:#00684c}rect.good{fill:#dcf4ec}text.warn{fill:#755400}rect.warn{fill:#fdf3d0}text.bad{fill:#a8380a}rect.bad{fill:#fdeadf}
@media (prefers-color-scheme:dark){
text{fill:#f0f6fc}.ground{fill:#0d1117;stroke:#3d444d}.rule{stroke:#3d444d}.muted,.struck{fill:#9ea7b3}.bar{fill-opacity:.8}.leg{stroke:#f0f6fc}
.arm0{fill:#3d9be0}.arm2{fill:#1fb88c}.arm4{fill:#9bd4f5}.arm5{fill:#f07a2b}
text.good{fill:#5fdcb4}rect.good{fill:#0f2f28}text.warn{fill:#ecc95c}rect.warn{fill:#332b12}text.bad{fill:#ffa477}rect.bad{fill:#3a2016}}`

// SVG writes a picture for a README, in light and dark: a panel for each campaign, with a bar for each arm and a
// dot for each leg.
func SVG(w io.Writer, entries []*records.Entry) error {
	p := &picture{arms: armNames(entries)}
	p.labels = shortened(p.arms, longestName)
	for _, arm := range p.arms {
		p.barStart = max(p.barStart, svgMargin+textWidth(p.labels[arm], 14)+12)
	}
	var description []string
	if s := sweepOf(entries); s != nil {
		p.curve(s)
		description = s.findings()
	}
	for i, e := range entries {
		if i > 0 {
			p.divide()
		}
		p.panel(e)
		description = append(description, fullTitle(e)+": "+standing(e)+".", cmp.Or(retraction(e), lead(e)))
	}
	p.y -= 8
	p.wrapped("muted", 11, p.key(entries))
	height := p.y + 16
	_, err := fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" role="img">
<title>%[3]s</title>
<style>
%[4]s
</style>
<rect class="ground" x=".5" y=".5" width="%[5]g" height="%[6]g" rx="8"/>
%[7]s</svg>
`, svgWidth, height, html.EscapeString(Printable(strings.Join(description, " "))), svgStyle, svgWidth-1, height-1, p.String())
	return err
}

// A picture is drawn from the top down.
type picture struct {
	canvas
	arms     []string // of every panel, so that an arm keeps its colour
	labels   map[string]string
	barStart float64
}

func (p *picture) panel(e *records.Entry) {
	verdict := fit(standing(e), 14.5, 480)
	badge := textWidth(verdict, 14.5) + 24 // it is bold
	p.y += 34
	p.printf(`<rect class="%s" x="%.1f" y="%g" width="%.1f" height="24" rx="12"/>`, toneOf(e), svgWidth-svgMargin-badge, p.y-18, badge)
	p.text(string(toneOf(e))+" strong middle", svgWidth-svgMargin-badge/2, p.y-1.5, 13, verdict)
	p.text("strong", svgMargin, p.y, 18, fit(title(e), 20, svgWidth-2*svgMargin-badge-12))
	p.y += 3
	p.wrapped("muted", 12, subtitle(e))
	if e.Superseded != nil {
		p.y += 4
		p.wrapped("bad strong", 14, retraction(e))
	}
	p.answers(e)
	p.lastLines(e)
	if v := verdictOf(e); slices.ContainsFunc(v.Arms, func(arm records.ArmResult) bool { return arm.Speed() != nil }) {
		p.bars(e)
	}
	p.y += 4
	for _, sentence := range footnotes(e) {
		p.wrapped("muted", 12, sentence)
	}
	for _, c := range caveats(e) {
		p.wrapped(string(c.Tone), 12, c.Text)
	}
	p.y += 18
}

// answers sets each answer beside its label.
func (p *picture) answers(e *records.Entry) {
	const size = 13
	all, column := opening(e), 0.0
	for _, a := range all {
		column = max(column, textWidth(a.Label+":", size+2)+10)
	}
	p.y += 4
	for _, a := range all {
		p.y += 4
		p.text(string(cmp.Or(a.Tone, toneMuted))+" strong", svgMargin, p.y+size+5, size, a.Label+":")
		p.wrappedFrom(svgMargin+column, "", size, a.Text)
	}
}

// lastLines quotes the very end of what a crashed engine said.
func (p *picture) lastLines(e *records.Entry) {
	const most = 4
	for _, c := range crashes(e) {
		p.y += 4
		p.wrapped("bad", 12, c.Heading)
		for _, line := range c.Lines[max(len(c.Lines)-most, 0):] {
			p.wrapped("muted", 11, line)
		}
	}
}

// footnotes has what the bars leave out of each arm. Its further figures are left to the formats with room for them.
func footnotes(e *records.Entry) (sentences []string) {
	var counts, launches []string
	for _, arm := range verdictOf(e).Arms {
		if arm.Replays != nil || arm.Launches != nil {
			counts = append(counts, arm.Name+" "+replays(arm))
		}
		if kernels, known := arm.PerToken[records.Kernels]; known {
			launches = append(launches, fmt.Sprintf("%s %.4g", arm.Name, kernels))
		}
		if arm.Timing != "" {
			sentences = append(sentences, fmt.Sprintf("Timing of %s: %s.", arm.Name, arm.Timing))
		}
	}
	if counts != nil {
		sentences = append(sentences, "Replays a leg: "+strings.Join(counts, ", ")+".")
	}
	if launches != nil {
		sentences = append(sentences, "Kernel launches a token, outside graphs: "+strings.Join(launches, ", ")+".")
	}
	return sentences
}

func hasLimit(e *records.Entry) bool {
	return slices.ContainsFunc(verdictOf(e).Arms, func(arm records.ArmResult) bool { return ofLimit(arm) != unknown })
}

func (p *picture) bars(e *records.Entry) {
	arms, top := verdictOf(e).Arms, 0.0
	for _, arm := range arms {
		if _, fastest := extremes(arm); fastest != nil {
			top = max(top, *fastest)
		}
	}
	const boundsEnd, ratioEnd, limitEnd = svgWidth - svgMargin, svgWidth - svgMargin - boundColumn, svgWidth - svgMargin - boundColumn - ratioColumn
	speedEnd := limitEnd
	p.y += 28
	if hasLimit(e) {
		speedEnd -= limitColumn
		p.text("muted end", limitEnd, p.y, 12, "of limit")
	}
	p.text("muted end", speedEnd, p.y, 12, unitOf(e))
	hasRatios := slices.ContainsFunc(verdictOf(e).Comparisons, func(c records.Comparison) bool { return c.Ratio != nil })
	if hasRatios {
		p.text("muted end", ratioEnd, p.y, 12, "ratio")
		p.text("muted end", boundsEnd, p.y, 12, "95% interval")
	}
	x := func(speed float64) float64 { return p.barStart + (speedEnd-speedColumn-p.barStart)*min(speed/top, 1) }

	figure, aside := "strong", "muted"
	if !isSound(e) {
		p.text("bad strong", svgMargin, p.y, 12, mark(e)+": do not use these figures")
		figure, aside = "struck", "struck"
	}
	p.y += 4
	for _, arm := range arms {
		middle, colour := p.y+rowHeight/2, armColour(slices.Index(p.arms, arm.Name))
		if !isSound(e) {
			colour = "void"
		}
		p.text("", svgMargin, middle+5, 14, p.labels[arm.Name])
		if arm.Speed() != nil && top > 0 {
			p.printf(`<rect class="bar %s" x="%.1f" y="%g" width="%.1f" height="24" rx="3"/>`, colour, p.barStart, middle-12, x(*arm.Speed())-p.barStart)
		}
		for i, leg := range arm.Legs {
			p.printf(`<circle class="leg %s" cx="%.1f" cy="%.1f" r="2.6"/>`, colour, x(leg.Speed()), middle+18*spread(i, len(arm.Legs)))
		}
		p.text(figure+" end", speedEnd, middle+5, 15, rate(arm.Speed()))
		if hasLimit(e) {
			p.text(aside+" end", limitEnd, middle+5, 14, ofLimit(arm))
		}
		if c := againstFirst(e, arm.Name); c != nil && c.Ratio != nil {
			ratio, bounds := ratioAs("%.3f", *c)
			p.text(figure+" end", ratioEnd, middle+5, 15, ratio+"×")
			p.text(aside+" end", boundsEnd, middle+5, 13, fit(cmp.Or(bounds, unknown), 12, boundColumn))
		} else if hasRatios && arm.Name == arms[0].Name {
			p.text("muted end", ratioEnd, middle+5, 13, "baseline")
		}
		p.y += rowHeight
	}
}

// key says how to read the panels.
func (p *picture) key(entries []*records.Entry) string {
	text := "Bars are medians, from zero; dots are legs, each a fresh process. Ratios are to the baseline, from paired legs."
	if len(entries) > 1 {
		text += " Each panel has its own scale."
	}
	if slices.ContainsFunc(entries, hasLimit) {
		text += " The limit is the speed that the memory's measured bandwidth allows."
	}
	return text
}

// armColour names the style of the arm at an index, in the picture and in the page.
func armColour(index int) string { return fmt.Sprintf("arm%d", index%6) }

// spread sets the legs of an arm from -0.5 to 0.5 across its row, so that equal speeds do not hide each other.
func spread(index, count int) float64 {
	if count < 2 {
		return 0
	}
	return float64(index)/float64(count-1) - 0.5
}
