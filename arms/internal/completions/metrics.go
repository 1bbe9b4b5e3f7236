package completions

import (
	"context"
	"regexp"
	"slices"
	"strconv"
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

// dataParallel matches the labels that tell apart ranks which serve different requests: SGLang's dp_rank, vLLM's
// engine, and the like.
var dataParallel = regexp.MustCompile(`(?i)^(dp|data_parallel|engine|replica)(_?(rank|id|idx|index))?$`)

// A Reading is the series of a counter that have a selector's labels.
type Reading struct {
	Published bool // the page has the counter's name, with whatever labels
	series    map[series]int
}

// A series is known by its labels: those of its data-parallel rank, and the rest.
type series struct{ rank, rest string }

// Counter reads a Prometheus counter from /metrics. It returns nil if there is no such page.
func (c *Client) Counter(ctx context.Context, selector string) *Reading {
	page, err := c.read(ctx, "/metrics", nil)
	if err != nil {
		page, err = c.read(ctx, "/metrics/", nil) // some servers redirect there
	}
	if err != nil {
		return nil
	}
	return counter(string(page), selector)
}

func counter(page, selector string) *Reading {
	wanted, labels := parseSelector(selector)
	reading := &Reading{series: map[series]int{}}
	for line := range strings.Lines(page) {
		if !strings.Contains(line, wanted) {
			continue
		}
		name, sample := parseSample(line)
		number := sample.GetUntyped().GetValue()
		if isCount := number >= 0 && number < 1<<53; sample == nil || name != wanted || !isCount {
			continue
		}
		reading.Published = true
		if hasLabels(sample, labels) {
			reading.series[seriesOf(sample)] = int(number)
		}
	}
	return reading
}

func seriesOf(sample *dto.Metric) series {
	var rank, rest []string
	for _, label := range sample.GetLabel() {
		pair := label.GetName() + "=" + strconv.Quote(label.GetValue())
		if dataParallel.MatchString(label.GetName()) {
			rank = append(rank, pair)
		} else {
			rest = append(rest, pair)
		}
	}
	slices.Sort(rank)
	slices.Sort(rest)
	return series{strings.Join(rank, ","), strings.Join(rest, ",")}
}

// Since returns what the counter gained after an earlier reading. Data-parallel ranks add up. Within one, the most
// that any series gained counts, since the ranks of one model all count the same steps. The gain is not known, and
// at least what is returned, if either reading is nil or a series went back or away.
func (r *Reading) Since(earlier *Reading) (gain int, known bool) {
	if r == nil || earlier == nil {
		return 0, false
	}
	known = true
	for key, value := range earlier.series {
		known = known && r.series[key] >= value
	}
	byRank := map[string]int{}
	for key, value := range r.series {
		if value >= earlier.series[key] {
			value -= earlier.series[key]
		}
		byRank[key.rank] = max(byRank[key.rank], value)
	}
	for _, value := range byRank {
		gain += value
	}
	return gain, known
}

// ReadingOf returns the reading of a counter that is kept somewhere else.
func ReadingOf(count int) *Reading {
	return &Reading{Published: true, series: map[series]int{{}: count}}
}

// Total adds up the series of a gauge, such as one for each card.
func (r *Reading) Total() (total int64, known bool) {
	if r == nil {
		return 0, false
	}
	for _, value := range r.series {
		total += int64(value)
	}
	return total, len(r.series) > 0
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
