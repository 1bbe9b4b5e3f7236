package devices

import "github.com/capbench/capbench/models"

// A Batcher is a [Device] that can decode several requests at once. Each has a slot with [Options.Positions] of its own.
type Batcher interface {
	// CheckBatch reports, without allocating, whether OpenBatch would refuse.
	CheckBatch(model *models.Model, options Options, slots int) error
	OpenBatch(model *models.Model, options Options, slots int) (Batch, error)
}

// A Batch is one model on one device with several requests in it. A step has a bucket of rows: the seated requests,
// and then padding, which changes no request's state. Within one bucket, a request's logits are the same to the bit
// whatever its slot, its row and its neighbours.
type Batch interface {
	// Join queues the reading of a prompt into a slot, which forgets its last request. It leaves the logits in row 0 and
	// the first new token in the slot, and unseats every request.
	Join(slot int, prompt []int32) error
	// Seat gives the rows of later steps to these slots, in order.
	Seat(slots []int) error
	// Step queues the forward, and for each seated request picks a token and advances. No host data goes in or out.
	Step(bucket int) error
	// Capture records what Step queues, and leaves the state as it was. The graph serves any seating that fits.
	Capture(bucket int) (Graph, error)

	// Forward queues the forward alone on a token for each seated request, for the host to pick from.
	Forward(bucket int, tokens []int32) error
	// Logits waits, then fills dst with whole rows of the last forward's logits, from the given row on.
	Logits(dst []float32, row int) error
	// UnroundedLogits is like Logits, from before the rounding of [Options.RoundHead].
	UnroundedLogits(dst []float32, row int) error
	// Feed replaces the next input of a slot's request.
	Feed(slot int, token int32) error

	// Tokens waits, then returns a token for the slot's Join and for each of its steps, and whether all logits were finite.
	Tokens(slot int) (tokens []int32, finite bool, err error)
	Close() error
}

// Bucket returns the rows of a step that has so many requests: the next power of two up to 8, and then the next
// multiple of 8. A [Batch] takes every bucket up to that of its slots.
func Bucket(requests int) int {
	bucket := 1
	for bucket < requests {
		bucket += min(bucket, 8)
	}
	return bucket
}

// A BatchSaboteur is a [Batch] that can damage its own state on the device, so that the gates can be tested.
type BatchSaboteur interface {
	// CaptureUnmasked is like Capture, but the graph's padding rows write to the slot of row 0.
	CaptureUnmasked(bucket int) (Graph, error)
	// CaptureShort is like Capture, but the graph is that of the bucket below.
	CaptureShort(bucket int) (Graph, error)
	// JoinUncleared is like Join, but the slot's last request stays in place of the first half of the prompt.
	JoinUncleared(slot int, prompt []int32) error
}
