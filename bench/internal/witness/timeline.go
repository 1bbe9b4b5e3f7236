package witness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/capbench/capbench/internal/tracing"
)

// maxSpans keeps a timeline small enough to open.
const maxSpans = 8000

var spanNames = map[kind]string{
	graph: "launch graph", kernel: "launch kernel", wait: "wait", transfer: "queue copy", capture: "capture", instantiate: "instantiate",
	update: "update graph", toHost: "copy to host", toDevice: "copy to device", moved: "copy or fill on the device",
}

// Spans draws the first steps of the first warm request: for each process its calls, and each device's work for them.
// A device has its runtime's number, which on HIP counts the host's processors too.
func (d *Decode) Spans() (spans []tracing.Span) {
	if len(d.requests) == 0 {
		return nil
	}
	for _, s := range d.requests[0] {
		room := maxSpans / len(d.requests[0])
		var calls, work []event
		for _, call := range s.inside {
			if len(calls)+len(work) >= room {
				break
			}
			if call.kind != boundary {
				calls, work = append(calls, call), append(work, s.work[call.call]...)
			}
		}
		spans = append(spans, s.track("host calls", calls))
		devices := byDevice(work)
		for _, device := range slices.Sorted(maps.Keys(devices)) {
			spans = append(spans, s.track(fmt.Sprintf("device %d", device), devices[device]))
		}
	}
	return spans
}

func (p *process) track(name string, events []event) tracing.Span {
	track := tracing.Span{Name: name, Start: forever}
	for _, e := range events {
		span := tracing.Span{Name: cmp.Or(spanNames[e.kind], p.name(e.what), "kernel"), Start: e.start, End: e.end}
		if e.kind > ran {
			span.Attributes = map[string]any{"capbench.bytes": int(e.what)}
		}
		track.Start, track.End = min(track.Start, e.start), max(track.End, e.end)
		track.Children = append(track.Children, span)
	}
	return track
}
