package arms

import (
	"context"
	"slices"
	"time"

	"github.com/capbench/capbench/arms/internal/completions"
	"github.com/capbench/capbench/records"
)

// A meter follows one of a server's counters through a leg. It is read only while no request is in flight, and so off
// the clock. Without a source it reads nothing.
type meter struct {
	source func(context.Context) *completions.Reading
	marks  []mark
	// keepsUp is set once waiting for the counter has changed nothing.
	keepsUp bool
}

// metered returns the meter of a Prometheus counter, if the selector names one.
func metered(client *completions.Client, selector string) *meter {
	if selector == "" {
		return &meter{}
	}
	return &meter{source: func(ctx context.Context) *completions.Reading { return client.Counter(ctx, selector) }}
}

// orElse gives a meter that has no source a running total to read.
func (m *meter) orElse(total func() (count int, known bool)) {
	if m.source != nil {
		return
	}
	m.source = func(context.Context) *completions.Reading {
		if count, known := total(); known {
			return completions.ReadingOf(count)
		}
		return nil
	}
}

// A mark is the counter once so many of the leg's answers had ended. Its reading is nil if the page could not be read.
type mark struct {
	answers int
	reading *completions.Reading
}

func (m *meter) read(ctx context.Context, answers int) {
	if m.source != nil {
		m.marks = append(m.marks, mark{answers, m.source(ctx)})
	}
}

// await reads the last mark again until the counter has gained what is due since the one before. A server may count a
// request's passes only after it has sent the answer.
func (m *meter) await(ctx context.Context, due int) {
	const firstWait, lastWait = 5 * time.Millisecond, 80 * time.Millisecond
	if m.keepsUp || len(m.marks) < 2 {
		return
	}
	earlier, last := m.marks[len(m.marks)-2], &m.marks[len(m.marks)-1]
	atFirst, known := last.reading.Since(earlier.reading)
	gained := atFirst
	for wait := firstWait; known && gained < due && wait <= lastWait; wait *= 2 {
		time.Sleep(wait)
		last.reading = m.source(ctx)
		gained, known = last.reading.Since(earlier.reading)
	}
	m.keepsUp = atFirst < due && gained == atFirst
}

// gain returns what the counter gained during answers[from:to], as far as it could be read. That is all of it unless a
// reading is missing, the counter went back, or it never appeared.
func (m *meter) gain(from, to int) (gained int, whole bool) {
	at := func(answers int) int {
		return slices.IndexFunc(m.marks, func(k mark) bool { return k.answers == answers })
	}
	first, last := at(from), at(to)
	if first < 0 || last < 0 {
		return 0, false
	}
	// A counter appears with its first count, so one that is absent is zero only if it appears later.
	whole = slices.ContainsFunc(m.marks[last:], func(k mark) bool { return k.reading != nil && k.reading.Published })
	for i := first; i < last; i++ {
		step, known := m.marks[i+1].reading.Since(m.marks[i].reading)
		gained, whole = gained+step, whole && known
	}
	return gained, whole
}

// atFirst returns what the counter stood at before the leg's first request, or 0 if that is not known.
func (m *meter) atFirst() int {
	if len(m.marks) == 0 {
		return 0
	}
	count, _ := m.marks[0].reading.Since(&completions.Reading{})
	return count
}

// count is gain, or nil unless that is whole.
func (m *meter) count(from, to int) *int {
	if gained, whole := m.gain(from, to); whole {
		return &gained
	}
	return nil
}

// countReplays fills in all that the meter can tell of a leg whose first cold generations are its warm-up.
func (m *meter) countReplays(outcome *Outcome, cold int) {
	all := len(outcome.Generations)
	for i := range outcome.Generations {
		outcome.Generations[i].Replays = m.count(i, i+1)
	}
	outcome.Replays, outcome.WarmupReplays = m.count(0, all), m.count(0, cold)
	if outcome.Replays != nil || len(m.marks) == 0 {
		return
	}
	outcome.OtherReplays, _ = m.gain(0, m.marks[len(m.marks)-1].answers)
	// The page may come up only with the first request. The warm repeats can still be counted.
	if warm := m.count(cold, all); warm != nil && !slices.ContainsFunc(outcome.Generations, isCounted) {
		outcome.Replays, outcome.WarmupReplays = warm, new(0)
	}
}

func isCounted(g records.Generation) bool { return g.Replays != nil }
