package completions

import (
	"context"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// parseSample reads one line of a page of metrics, and returns nil for any line that is not a sample. Lines are taken
// one by one so that a flaw in some other metric, which the parser would stop at, does not hide ours.
func parseSample(line string) (name string, sample *dto.Metric) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(strings.TrimSpace(line) + "\n"))
	if err != nil || len(families) != 1 {
		return "", nil
	}
	for key, family := range families {
		name, sample = key, family.GetMetric()[0]
	}
	return name, sample
}

// parseSelector relies on a selector being a sample without its value.
func parseSelector(text string) (name string, labels []*dto.LabelPair) {
	name, sample := parseSample(text + " 0")
	if sample == nil || sample.TimestampMs != nil {
		return "", nil
	}
	return name, sample.GetLabel()
}

// IsSelector reports whether text is a counter's name with optional labels, such as passes_total{mode="graph"}.
func IsSelector(text string) bool {
	name, _ := parseSelector(text)
	return name != ""
}

// Counter reads a Prometheus counter from /metrics. It is not known until the server has published its name.
func (c *Client) Counter(ctx context.Context, selector string) (value int, known bool) {
	page, err := c.read(ctx, "/metrics", nil)
	if err != nil {
		page, _ = c.read(ctx, "/metrics/", nil) // some servers redirect there
	}
	return counter(string(page), selector)
}

// counter takes the highest of the series that have the selector's labels: each rank of a model counts the same steps.
func counter(page, selector string) (value int, known bool) {
	wanted, labels := parseSelector(selector)
	for line := range strings.Lines(page) {
		if !strings.Contains(line, wanted) {
			continue
		}
		name, sample := parseSample(line)
		number := sample.GetUntyped().GetValue()
		if isCount := number >= 0 && number < 1<<53; sample == nil || name != wanted || !isCount {
			continue
		}
		known = true
		if hasLabels(sample, labels) {
			value = max(value, int(number))
		}
	}
	return value, known
}

func hasLabels(sample *dto.Metric, wanted []*dto.LabelPair) bool {
	for _, want := range wanted {
		matches := func(has *dto.LabelPair) bool {
			return has.GetName() == want.GetName() && has.GetValue() == want.GetValue()
		}
		if !slices.ContainsFunc(sample.GetLabel(), matches) {
			return false
		}
	}
	return true
}
