package arms

import (
	"time"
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
