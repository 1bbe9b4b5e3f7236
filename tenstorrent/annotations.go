package tenstorrent

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/capbench/capbench/internal/sys/mapped"
)

// pings is how many round trips a cost is the median of.
const pings = 15

// Annotations says what the pipe added to the last generation: how often the loop waited on it, and what a wait
// costs with the device left out.
func (s *session) Annotations() map[string]string {
	w := s.worker
	notes := map[string]string{"architecture": s.architecture, "pipe_waits": strconv.Itoa(w.waits - s.waitsBefore)}
	for key, size := range map[string]int{"pipe_wait_us": 0, "pipe_logits_us": s.config.Vocabulary} {
		if cost, err := w.roundTrip(mapped.Bytes(make([]float32, size))); err == nil { // a failure surfaces at the next call
			notes[key] = fmt.Sprintf("%.1f", cost.Seconds()*1e6)
		}
	}
	if usage, err := w.call("usage", nil, nil); err == nil && s.graph != nil {
		notes["trace_bytes"] = strconv.FormatInt(usage.TraceBytes, 10)
		notes["trace_region_bytes"] = strconv.FormatInt(traceRegion(s.config), 10)
		notes["trace_recordings"] = strconv.Itoa(usage.Recordings)
	}
	return notes
}

func (w *worker) roundTrip(payload []byte) (time.Duration, error) {
	times := make([]time.Duration, pings)
	for i := range times {
		began := time.Now()
		if err := w.ping(payload); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[pings/2], nil
}

// ping waits for the worker, not for the device, to get through what is queued, and has it fill payload.
func (w *worker) ping(payload []byte) error {
	_, err := w.call("ping", args{"size": len(payload)}, payload)
	return err
}
