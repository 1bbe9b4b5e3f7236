package records

// A BatchBucket is the steps that an engine ran at one batch size, to which it padded the requests in flight.
type BatchBucket struct {
	Rows    int `json:"rows"`
	Steps   int `json:"steps"`
	Replays int `json:"replays"`
	Padding int `json:"padding_rows"` // over all those steps
}
