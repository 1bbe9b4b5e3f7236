package tenstorrent

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"github.com/capbench/capbench/records"
)

// Each message to or from the worker is a line of JSON. A reply is followed by as many raw bytes as it announces. The
// worker carries out commands in order and answers only those that wait, so steps queue up without a round trip. On a
// failure it sends an error at once, whether or not anyone waits, and exits.

type command struct {
	Op   string `json:"op"` // a method of worker/session.py, or "ping"
	Args args   `json:"args,omitempty"`
	Wait bool   `json:"wait,omitempty"`
}

type args map[string]any

type reply struct {
	Error   string
	Refused bool // the error is the machine's lack, not a crash
	Replays int  // how many the runtime has accepted in this worker
	Bytes   int

	Architecture string
	Tokens       []int32
	Finite       bool
	Memory       int64
	TraceBytes   int64 `json:"trace_bytes"`
	Recordings   int
	Traces       int
	Counts       records.Counts
}

// readReply reads one reply, whose bytes must exactly fill payload.
func readReply(from *bufio.Reader, payload []byte) (r reply, err error) {
	line, err := from.ReadBytes('\n')
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(line, &r); err != nil {
		return r, garbled{fmt.Errorf("%.80q is not a reply: %w", line, err)}
	}
	if r.Error != "" {
		return r, nil
	}
	if r.Bytes != len(payload) {
		return r, garbled{fmt.Errorf("it sent %d bytes where %d were due", r.Bytes, len(payload))}
	}
	_, err = io.ReadFull(from, payload)
	return r, err
}

// garbled marks a reply that breaks the protocol, as opposed to a pipe that broke.
type garbled struct{ error }
