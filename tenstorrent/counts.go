package tenstorrent

import (
	"maps"
	"time"

	"github.com/capbench/capbench/records"
)

// captureCost is what the session's traces have taken so far.
type captureCost struct {
	traces int
	time   time.Duration
	bytes  int64
}

// Counts implements [devices.Counter]. It waits for the worker to have queued all that was sent, but not for the card.
func (s *session) Counts() records.Counts {
	r, err := s.worker.call("counts", nil, nil)
	if err != nil {
		return nil // the failure surfaces at the next call
	}
	s.waitsBefore++ // the loop itself did not wait
	counts := records.Counts{
		records.Captures: float64(s.captured.traces), records.CaptureSeconds: s.captured.time.Seconds(), records.CaptureBytes: float64(s.captured.bytes),
	}
	maps.Copy(counts, r.Counts)
	return counts
}
