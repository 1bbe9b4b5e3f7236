package devices

import "github.com/capbench/capbench/records"

// A Counter is a [Session] that counts what it asks of its device.
type Counter interface {
	// Counts returns the totals since the session was opened, in a new map. It does not wait for the device.
	Counts() records.Counts
}
