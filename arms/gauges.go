package arms

import (
	"context"

	"github.com/capbench/capbench/arms/internal/completions"
	"github.com/capbench/capbench/records"
)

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
