package tenstorrent

import (
	"errors"
	"time"

	"github.com/capbench/capbench/devices"
)

// A graph is the worker's trace.
type graph struct {
	session *session
	before  int // the worker's count of replays when this graph was made
	sent    int
	replays int
}

func (s *session) Capture() (devices.Graph, error) { return s.capture(nil) }

func (s *session) capture(with args) (devices.Graph, error) {
	if s.graph != nil {
		return nil, errors.New("this device holds one graph at a time: close the last one first")
	}
	began := time.Now()
	r, err := s.worker.call("capture", with, nil)
	if err != nil {
		return nil, err
	}
	s.captured = captureCost{s.captured.traces + r.Traces, s.captured.time + time.Since(began), s.captured.bytes + r.TraceBytes}
	s.waitsBefore++ // it comes before the clock starts
	s.graph = &graph{session: s, before: s.worker.replays}
	return s.graph, nil
}

func (g *graph) Replay() error {
	if g.session.graph != g {
		return errors.New("the graph is closed")
	}
	err := g.session.queue("replay", g.session.guard.Step)
	if err == nil {
		g.sent++
	}
	return err
}

// Replays is the worker's count. It asks only if some of those sent are not yet accounted for.
func (g *graph) Replays() int {
	if w := g.session.worker; g.session.graph == g {
		if w.replays-g.before < g.sent {
			_ = w.ping(nil) // a failure leaves the last count, and surfaces at the next call
		}
		g.replays = w.replays - g.before
	}
	return g.replays
}

func (g *graph) Close() error {
	s := g.session
	if s.graph != g || s.worker.failure != nil {
		return nil //nolint:nilerr // the trace is gone already, and the failure was reported
	}
	_, err := s.worker.await("release", nil, nil)
	g.replays, s.graph = s.worker.replays-g.before, nil
	return err
}
