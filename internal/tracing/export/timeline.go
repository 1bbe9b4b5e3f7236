package export

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// maxTracks bounds the search for a free track. It is more than a server's concurrent requests need.
const maxTracks = 1024

const timelineOpening = `{"displayTimeUnit": "ns", "traceEvents": [` + "\n"

func isTimeline(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	opening, _ := io.ReadAll(io.LimitReader(file, int64(len(timelineOpening))))
	return string(opening) == timelineOpening
}

// An event is one entry of Chrome's Trace Event Format, which Perfetto reads. Its times are in microseconds.
type event struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Category string         `json:"cat,omitempty"`
	Start    json.Number    `json:"ts,omitempty"`
	Duration json.Number    `json:"dur,omitempty"`
	Process  int            `json:"pid"`
	Track    int            `json:"tid"`
	Args     map[string]any `json:"args,omitempty"`
}

// writeTimeline draws each span under its parent. Slices on one track must nest, so a span that overlaps a sibling
// goes on another.
func writeTimeline(w io.Writer, spans []sdktrace.ReadOnlySpan) error {
	spans = slices.Clone(spans)
	slices.Reverse(spans) // a parent ends after its children, and must be drawn before one that is just as long
	slices.SortStableFunc(spans, func(a, b sdktrace.ReadOnlySpan) int {
		return cmp.Or(cmp.Compare(start(a), start(b)), cmp.Compare(end(b), end(a)))
	})
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	_, _ = out.WriteString(timelineOpening) // Flush reports any error
	err := encoder.Encode(event{Name: "process_name", Phase: "M", Process: 1, Track: 1, Args: map[string]any{"name": "capbench"}})
	var open tracks
	for i := 0; i < len(spans) && err == nil; i++ {
		span := spans[i]
		e := event{
			Name: label(span), Phase: "X", Category: span.Name(), Process: 1, Track: 1 + open.place(span), Args: map[string]any{},
			Start: microseconds(start(span) - start(spans[0])), Duration: microseconds(end(span) - start(span)),
		}
		for _, a := range span.Attributes() {
			e.Args[string(a.Key)] = a.Value.AsInterface()
		}
		if failure := span.Status().Description; failure != "" {
			e.Args["error"] = failure
		}
		_ = out.WriteByte(',')
		err = encoder.Encode(e)
	}
	_, _ = out.WriteString("]}\n")
	return cmp.Or(err, out.Flush())
}

// start and end use the wall clock, which is all that another process's spans have.
func start(span sdktrace.ReadOnlySpan) int64 { return span.StartTime().UnixNano() }
func end(span sdktrace.ReadOnlySpan) int64   { return max(span.EndTime().UnixNano(), start(span)) }

func microseconds(nanoseconds int64) json.Number {
	const unit = int64(time.Microsecond)
	return json.Number(fmt.Sprintf("%d.%03d", nanoseconds/unit, nanoseconds%unit))
}

// label tells apart, at a glance, the spans that share a name.
func label(span sdktrace.ReadOnlySpan) string {
	attributes := attribute.NewSet(span.Attributes()...)
	key := map[string]attribute.Key{"triple": "capbench.triple", "leg": "capbench.arm"}[span.Name()]
	if value, has := attributes.Value(key); has {
		return fmt.Sprintf("%s %v", span.Name(), value.AsInterface())
	}
	return span.Name()
}

// tracks has, for each track, the spans that are open on it, outermost first.
type tracks [][]sdktrace.ReadOnlySpan

// place must be given spans in the order of their starts.
func (t *tracks) place(span sdktrace.ReadOnlySpan) (track int) {
	track = -1
	for i, open := range *t {
		for len(open) > 0 && end(open[len(open)-1]) <= start(span) {
			open = open[:len(open)-1]
		}
		(*t)[i] = open
		if len(open) == 0 && track < 0 {
			track = i
		} else if len(open) > 0 && open[len(open)-1].SpanContext().SpanID() == span.Parent().SpanID() && end(span) <= end(open[len(open)-1]) {
			track = i
			break
		}
	}
	if track < 0 {
		track = len(*t)
		if track == maxTracks {
			return track
		}
		*t = append(*t, nil)
	}
	(*t)[track] = append((*t)[track], span)
	return track
}
