package reports

import (
	"encoding/json"
	"html/template"
	"strings"

	"github.com/go-echarts/go-echarts/v2/opts"
)

// A chart is one figure of a page. Its colours are names from the style sheet, and a point's name is its tooltip.
type chart struct {
	Title, Caption string
	Height         int
	Legend         []legendItem
	plot           *plot
}

// A plot is a chart's settings for ECharts. go-echarts' own chart types load that from the network, do not escape
// names, and take longer to make than the rest of a page.
type plot struct {
	Animation bool         `json:"animation"`
	Grid      []opts.Grid  `json:"grid"`
	Series    []layer      `json:"series"`
	XAxis     []opts.XAxis `json:"xAxis"`
	YAxis     []opts.YAxis `json:"yAxis"`
}

// A layer is what ECharts calls a series: one line, or one set of points or bars.
type layer struct {
	Type       string          `json:"type"`
	Data       any             `json:"data"`
	YAxisIndex int             `json:"yAxisIndex,omitempty"`
	Symbol     string          `json:"symbol,omitempty"`
	SymbolSize int             `json:"symbolSize,omitempty"`
	Stack      string          `json:"stack,omitempty"`
	BarWidth   int             `json:"barWidth,omitempty"`
	ItemStyle  *opts.ItemStyle `json:"itemStyle,omitempty"`
	LineStyle  *opts.LineStyle `json:"lineStyle,omitempty"`
	MarkArea   opts.MarkAreas  `json:"markArea,omitzero"`
}

type layerOption func(*layer)

func onRows(l *layer) { l.YAxisIndex = 1 }

// shaded tints the chart between two places on its x axis.
func shaded(from, to any, colour string) layerOption {
	style := opts.MarkAreaStyle{ItemStyle: &opts.ItemStyle{Color: colour, Opacity: opts.Float(0.2)}}
	return func(l *layer) {
		l.MarkArea.Data = append(l.MarkArea.Data, []opts.MarkAreaData{{XAxis: from, MarkAreaStyle: style}, {XAxis: to}})
	}
}

type legendItem struct{ Name, Colour, Shape string }

// shapes tell arms apart without their colours. Each is a path in a box of 10 by 10.
var shapes = []string{
	"M0 5A5 5 0 1 1 10 5A5 5 0 1 1 0 5Z", "M1 1H9V9H1Z", "M5 0L10 10H0Z", "M5 0L10 5L5 10L0 5Z", "M0 0H10L5 10Z",
}

func armLegend(index int, name string) legendItem {
	return legendItem{name, armColour(index), shapes[index%len(shapes)]}
}

var inSingleQuotes = strings.NewReplacer("'", "&#39;", "&", "&amp;")

// Option returns an attribute with the chart's plot. Single quotes spare escaping JSON's many double ones.
func (c *chart) Option() (template.HTMLAttr, error) {
	text, err := json.Marshal(c.plot)
	return template.HTMLAttr("data-option='" + inSingleQuotes.Replace(string(text)) + "'"), err
}

func newPlot(x opts.XAxis, y opts.YAxis) *plot {
	grid := opts.Grid{Left: "12", Right: "18", Top: "12", Bottom: "4", ContainLabel: opts.Bool(true)}
	return &plot{Grid: []opts.Grid{grid}, XAxis: []opts.XAxis{x}, YAxis: []opts.YAxis{y}}
}

// evenLine marks a ratio of 1.
var evenLine = opts.LineStyle{Color: "void", Width: 1, Type: "dashed"}

func ratioAxis() opts.YAxis {
	return opts.YAxis{Type: "value", Scale: opts.Bool(true), AxisLabel: &opts.AxisLabel{Formatter: "{value}×"}}
}

// rowChart has a labelled row for each thing, and a second, hidden axis on which row i is at i.
func rowChart(title, caption string, rows []string, x opts.XAxis) *chart {
	for i, row := range rows {
		rows[i] = Printable(row)
	}
	plot := newPlot(x, opts.YAxis{Type: "category", Data: rows, Inverse: opts.Bool(true)})
	plot.YAxis = append(plot.YAxis, opts.YAxis{Type: "value", Show: opts.Bool(false), Inverse: opts.Bool(true), Min: -0.5, Max: float64(len(rows)) - 0.5})
	return &chart{Title: title, Caption: caption, Height: 40 + 58*len(rows), plot: plot}
}

func point(x, y any, tip ...string) opts.ScatterData {
	return opts.ScatterData{Name: lines(tip...), Value: []any{x, y}}
}

// linked makes a point lead to an address.
func linked(p opts.ScatterData, address string) opts.ScatterData {
	if address != "" {
		p.Value = append(p.Value.([]any), address)
	}
	return p
}

func (c *chart) add(l layer, more ...layerOption) {
	for _, option := range more {
		option(&l)
	}
	c.plot.Series = append(c.plot.Series, l)
}

func (c *chart) addPoints(look legendItem, size int, points []opts.ScatterData, more ...layerOption) {
	style := &opts.ItemStyle{Color: look.Colour, BorderColor: "card", BorderWidth: 0.75, Opacity: opts.Float(1)}
	c.add(layer{Type: "scatter", Data: points, Symbol: "path://" + look.Shape, SymbolSize: size, ItemStyle: style}, more...)
}

func (c *chart) addLine(style opts.LineStyle, through []opts.ScatterData, more ...layerOption) {
	data := make([]opts.LineData, len(through))
	for i, p := range through {
		data[i].Value = p.Value.([]any)[:2]
	}
	c.add(layer{Type: "line", Data: data, Symbol: "none", LineStyle: &style}, more...)
}

// addStrand adds points with a line through them, and names them in the legend.
func (c *chart) addStrand(look legendItem, size int, points []opts.ScatterData, ofLine ...layerOption) {
	c.addLine(opts.LineStyle{Color: look.Colour, Width: 1.5}, points, ofLine...)
	c.addPoints(look, size, points)
	c.Legend = append(c.Legend, look)
}

// addBars adds a bar to each row, after any that the row has.
func (c *chart) addBars(bars []opts.BarData) {
	c.add(layer{Type: "bar", Data: bars, Stack: "row", BarWidth: 20})
}

func bar(value any, colour string, tip ...string) opts.BarData {
	return opts.BarData{Name: lines(tip...), Value: value, ItemStyle: &opts.ItemStyle{Color: colour}}
}
