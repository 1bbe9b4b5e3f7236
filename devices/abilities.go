package devices

import (
	"context"
	"regexp"

	"github.com/capbench/capbench/models"
	"github.com/capbench/capbench/records"
)

// A Resetter is a [Device] that can be reset between legs, leaving other devices alone.
type Resetter interface {
	Reset(ctx context.Context) error
}

// A BandwidthMeter is a [Device] that can measure the limit that its memory sets on decoding.
type BandwidthMeter interface {
	// ReadBandwidth streams a buffer that no cache can hold, and returns bytes a second.
	ReadBandwidth() (float64, error)
	// CacheValueBytes is the size of one value of the KV cache.
	CacheValueBytes() int
}

// A FatalReporter is a [Device] whose runtime prints fatal errors, and may carry on after them.
type FatalReporter interface {
	// FatalPattern matches the lines of a leg's log that report one. Any such line spoils the leg.
	FatalPattern() *regexp.Regexp
}

// A Converter is a [Device] that cannot keep every type of weight as it is stored.
type Converter interface {
	// Conversion says, for the user, what becomes of the model's weights. It is "" if they stay as they are.
	Conversion(model *models.Model) string
}

// An Annotator is a [Session] with facts of its own for the record, such as what talking to its worker costs.
type Annotator interface {
	// Annotations is called after each generation, with the clock stopped.
	Annotations() map[string]string
}

// A MemoryMeter is a [Session] that can tell how much of the device's memory is in use.
type MemoryMeter interface {
	MemoryInUse() (bytes int64, err error)
}

// A Tapper is a [Session] that can show the inside of its last forward, whether launched or replayed.
type Tapper interface {
	// Taps waits, then returns each operation's output in the order computed. It needs [Options.Taps].
	Taps() ([]Tap, error)
}

// A Tap is one operation's output for one token.
type Tap struct {
	Name   string // "embedding", "layers.N.OPERATION" or "logits"
	Values []float32
}

// A Rounder is a [Session] that can show what [Options.RoundHead] discards.
type Rounder interface {
	// UnroundedLogits is like Logits, from before the rounding.
	UnroundedLogits(dst []float32) error
}

// A Saboteur is a [Session] that can damage its own state on the device, so that the gates can be tested.
type Saboteur interface {
	// CaptureFrozen is like Capture, but bakes the present value of input into the graph.
	CaptureFrozen(input Input) (Graph, error)
	// Leak takes device memory and keeps it until Close.
	Leak(bytes int64) error
	// Poison puts NaN into this request's KV cache.
	Poison() error
}

// An Input is a value that a step must read from the device afresh each time.
type Input int

// The inputs of a step.
const (
	Token Input = iota + 1
	Position
)

// A Counter is a [Session] that counts what it asks of its device.
type Counter interface {
	// Counts returns the totals since the session was opened, in a new map. It does not wait for the device.
	Counts() records.Counts
}

// A Pinner is a [Session] or a [Batch] that has host memory to which the device can copy directly. Real engines that
// pick on the host use such memory, since a copy to any other goes through the driver's own.
type Pinner interface {
	// PinLogits returns room for so many logits, which lasts until Close.
	PinLogits(count int) ([]float32, error)
}
