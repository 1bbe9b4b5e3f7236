package export

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
	"pgregory.net/rapid"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

// setOnly leaves the given OTEL_ variables, and no others.
func setOnly(t testing.TB, variables ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

func TestSignalsAreSentOnlyWhereAVariableSays(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://collector.test:4318"
	for _, c := range []struct {
		variables       []string
		traces, metrics protocol
		complaint       string
	}{
		{},
		{variables: []string{"TRACES_EXPORTER=otlp", "SERVICE_NAME=x", "EXPORTER_OTLP_PROTOCOL=grpc", "EXPORTER_OTLP_ENDPOINT= "}},
		{variables: []string{endpoint}, traces: overHTTP, metrics: overHTTP},
		{variables: []string{endpoint, "EXPORTER_OTLP_PROTOCOL=GRPC", "EXPORTER_OTLP_METRICS_PROTOCOL=http/protobuf"}, traces: overGRPC, metrics: overHTTP},
		{variables: []string{"EXPORTER_OTLP_TRACES_ENDPOINT=https://collector.test/t"}, traces: overHTTP},
		{variables: []string{endpoint, "TRACES_EXPORTER=none", "METRICS_EXPORTER=console, otlp"}, metrics: overHTTP},
		{variables: []string{endpoint, "SDK_DISABLED=True"}},
		{variables: []string{"EXPORTER_OTLP_ENDPOINT=collector.test:4317"}, complaint: "OTEL_EXPORTER_OTLP_ENDPOINT is not a URL"},
		{variables: []string{endpoint, "EXPORTER_OTLP_TRACES_ENDPOINT=http://%"}, metrics: overHTTP, complaint: "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT is not a URL"},
		{variables: []string{endpoint, "EXPORTER_OTLP_PROTOCOL=udp"}, complaint: "use http/protobuf or grpc"},
	} {
		setOnly(t, c.variables...)
		var notes []string
		e, err := Start(t.Context(), Options{Note: func(text string) { notes = append(notes, text) }})
		testkit.Must(t, err)
		if (e == nil) != (c.traces+c.metrics == "") || e != nil && (e.traces != c.traces || e.metrics != c.metrics) || len(notes) != min(len(c.complaint), 1) {
			t.Errorf("%v gave %+v and %q", c.variables, e, notes)
		}
		testkit.WantText(t, strings.Join(notes, ""), c.complaint)
	}
}

// startWith returns an exporter whose collector counts requests for spans, and then answers as told.
func startWith(t testing.TB, answer http.HandlerFunc) (e *Exporter, requests *atomic.Int32, notes *strings.Builder) {
	requests, notes = new(atomic.Int32), new(strings.Builder)
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/v1/traces" {
			requests.Add(1)
		}
		answer(w, r)
	}))
	t.Cleanup(collector.Close)
	setOnly(t, "EXPORTER_OTLP_ENDPOINT="+collector.URL)
	e, err := Start(t.Context(), Options{Note: func(text string) { notes.WriteString(text) }})
	testkit.Must(t, err)
	return e, requests, notes
}

// runTriple makes a span and a figure, as if a long time had passed since anything was sent.
func runTriple(e *Exporter) {
	_, span := e.Session.Tracer.Start(context.Background(), "triple")
	span.End()
	gauge, _ := e.Session.Meter.Int64Gauge("figure")
	gauge.Record(context.Background(), 1)
	e.sent = e.sent.Add(-sendEvery)
}

func TestALongCampaignSendsOnlyWhenIdleAndAnInterruptedOneStillSends(t *testing.T) {
	e, requests, notes := startWith(t, func(http.ResponseWriter, *http.Request) {})
	runTriple(e)
	before := requests.Load()
	e.Session.Idle()
	_, span := e.Session.Tracer.Start(t.Context(), "leg")
	span.End()
	e.Session.Idle() // too soon
	after := requests.Load()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	testkit.Must(t, e.Finish(ended))
	if before != 0 || after != 1 || requests.Load() != 2 || len(e.unsent) > 0 || notes.Len() > 0 {
		t.Errorf("%d, %d and %d requests; %s", before, after, requests.Load(), notes)
	}
}

func TestAFailingCollectorIsTriedTwiceInAll(t *testing.T) {
	e, requests, notes := startWith(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	for range 5 {
		runTriple(e)
		e.Session.Idle()
	}
	testkit.Must(t, e.Finish(t.Context()))
	if requests.Load() != 2 || len(e.unsent) != 5 {
		t.Errorf("%d requests left %d spans", requests.Load(), len(e.unsent))
	}
	testkit.WantText(t, notes.String(), "did not get everything", "check that it is up")
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestACollectorThatNeverAnswersIsGivenUp(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits")
	}
	e, _, notes := startWith(t, hang)
	runTriple(e)
	testkit.Must(t, e.Finish(t.Context()))
	testkit.WantText(t, notes.String(), "did not get everything", "deadline")
}

// BenchmarkDeadCollector is all that a collector which never answers costs a long campaign.
func BenchmarkDeadCollector(b *testing.B) {
	for b.Loop() {
		e, _, _ := startWith(b, hang)
		for range 18 {
			runTriple(e)
			e.Session.Idle()
		}
		testkit.Must(b, e.Finish(b.Context()))
	}
}

func TestATimelineThatCannotBeWrittenIsRefusedAtTheStart(t *testing.T) {
	setOnly(t)
	dir := t.TempDir()
	earlier := testkit.Write(t, filepath.Join(dir, "earlier.json"), timelineOpening)
	campaign := testkit.Write(t, filepath.Join(t.TempDir(), "campaign.yaml"), "triples: 6\n")
	for _, path := range []string{dir, campaign, filepath.Join(earlier, "t.json")} {
		_, err := Start(t.Context(), Options{Timeline: path})
		testkit.WantError(t, err, problem.ExitBadInput, "--trace")
	}
	e, err := Start(t.Context(), Options{Timeline: earlier})
	testkit.Must(t, err)
	testkit.Must(t, e.Finish(t.Context()))
	if left, _ := os.ReadDir(dir); len(left) != 1 || string(testkit.Read(t, earlier)) != timelineOpening {
		t.Errorf("a run with no campaign left %v", left)
	}
}

// Perfetto drops a slice that overlaps another on its track without lying inside it.
func TestSlicesOnATrackNest(t *testing.T) {
	setOnly(t)
	path := filepath.Join(t.TempDir(), "t.json")
	rapid.Check(t, func(t *rapid.T) {
		e, err := Start(context.Background(), Options{Timeline: path})
		if err != nil {
			t.Fatal(err)
		}
		parents := []context.Context{context.Background()}
		for range rapid.IntRange(1, 30).Draw(t, "spans") {
			start := time.Unix(1_800_000_000, rapid.Int64Range(0, 3000).Draw(t, "start"))
			ctx, span := e.Session.Tracer.Start(parents[rapid.IntRange(0, len(parents)-1).Draw(t, "parent")], `a "span"`, trace.WithTimestamp(start))
			span.End(trace.WithTimestamp(start.Add(time.Duration(rapid.Int64Range(0, 3000).Draw(t, "length")))))
			parents = append(parents, ctx)
		}
		var text bytes.Buffer
		var file struct {
			TraceEvents []struct {
				Ts, Dur float64
				Tid     int
			}
		}
		if writeTimeline(&text, e.kept) != nil || json.Unmarshal(text.Bytes(), &file) != nil || len(file.TraceEvents) != len(parents) {
			t.Fatalf("got %s", &text)
		}
		ns := func(microseconds float64) float64 { return math.Round(1000 * microseconds) }
		for _, a := range file.TraceEvents {
			for _, b := range file.TraceEvents {
				if a.Tid == b.Tid && a.Ts < b.Ts && ns(b.Ts) < ns(a.Ts+a.Dur) && ns(a.Ts+a.Dur) < ns(b.Ts+b.Dur) {
					t.Fatalf("%v overlaps %v", a, b)
				}
			}
		}
	})
}
