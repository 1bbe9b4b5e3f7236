package arms

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/capbench/capbench/arms/internal/completions"
	"github.com/capbench/capbench/records"
)

// A Watch follows an untimed leg from outside. Any of its fields may be left empty.
type Watch struct {
	// Alive is called whenever the engine gives a token or a result, from any goroutine.
	Alive func()
	// Within is how long after it is ready a server may still be given new requests. [Outcome.OutOfTime] tells.
	Within time.Duration
	// Memory reads what a server's processes use, where it has no metric for that.
	Memory func(pids []int) (bytes int64, known bool)
	// Replays says that the server is meant to replay, so that a counter which falls short is given time to catch up.
	Replays bool
	// Launches reads a server's running totals, where it has no metrics for them.
	Launches func() (graphs, captures int, known bool)
}

func (w *Watch) alive() {
	if w != nil && w.Alive != nil {
		w.Alive()
	}
}

// ErrRefused marks the error of a server that is well, and has turned a request down.
var ErrRefused = errors.New("the server refused")

// ErrUnable marks the error of a server that is still well, and has said that it could not finish a request.
var ErrUnable = errors.New("the server could not answer")

// A marked error reads as it did, and also matches its mark.
type marked struct {
	error
	mark error
}

func (m marked) Unwrap() []error { return []error{m.error, m.mark} }

// isBadRequest reports whether the server found fault with what was asked, and not with who asked.
func isBadRequest(err error) bool {
	status, answered := errors.AsType[*completions.StatusError](err)
	return answered && status.Status/100 == 4 && status.Status != http.StatusUnauthorized && status.Status != http.StatusForbidden
}

// mark tells the errors of a server that lives on from its end. A request that was shed under load counts as refused.
func (s Server) mark(ctx context.Context, client *completions.Client, err error) error {
	status, answered := errors.AsType[*completions.StatusError](err)
	_, unanswered := errors.AsType[*url.Error](err)
	shed := s.Concurrency > 1 && (unanswered || answered && status.Status == http.StatusServiceUnavailable)
	switch {
	case isBadRequest(err), completions.IsOverBatch(err), shed && client.Health(ctx, s.Health) == nil:
		return marked{err, ErrRefused}
	case completions.IsServerError(err) && client.Health(ctx, s.Health) == nil:
		return marked{err, ErrUnable}
	}
	return err
}

// gauges are what is read between a leg's waves of requests, when none is in flight.
type gauges struct {
	replays, captures *meter
	readMemory        func(ctx context.Context) (bytes int64, known bool)
	memory            map[int]*int64 // by the number of answers that had ended
}

// newGauges reads nothing but replays unless the leg asks for memory, which a timed one never does.
func (s Server) newGauges(client *completions.Client, pids func() []int, asked bool) *gauges {
	g := &gauges{replays: metered(client, s.ReplayMetric), captures: &meter{}, memory: map[int]*int64{}}
	if !asked {
		return g
	}
	g.captures = metered(client, s.CaptureMetric)
	if s.Watch != nil && s.Watch.Launches != nil {
		g.replays.orElse(func() (int, bool) {
			graphs, _, known := s.Watch.Launches()
			return graphs, known
		})
		g.captures.orElse(func() (int, bool) {
			_, captures, known := s.Watch.Launches()
			return captures, known
		})
	}
	if s.MemoryMetric != "" {
		g.readMemory = func(ctx context.Context) (int64, bool) { return client.Counter(ctx, s.MemoryMetric).Total() }
	} else if s.Watch != nil && s.Watch.Memory != nil && pids != nil {
		g.readMemory = func(context.Context) (int64, bool) { return s.Watch.Memory(pids()) }
	}
	return g
}

func (g *gauges) read(ctx context.Context, answers int) {
	g.replays.read(ctx, answers)
	g.captures.read(ctx, answers)
	if g.readMemory == nil || answers == 0 {
		return
	}
	if bytes, known := g.readMemory(ctx); known {
		g.memory[answers] = &bytes
	}
}

// note gives the last generation of each wave what was read after it. starts has the first answer of each.
func (g *gauges) note(generations []records.Generation, starts []int) {
	for i := 1; i < len(starts) && starts[i] <= len(generations); i++ {
		from, to := starts[i-1], starts[i]
		last := &generations[to-1]
		last.Captures, last.MemoryBytes = g.captures.count(from, to), g.memory[to]
		if to-from > 1 {
			last.WaveReplays = g.replays.count(from, to)
		}
	}
}
