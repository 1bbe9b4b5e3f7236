package op

// Rows say whose token each row of a batch is, for an operation that keeps state. All such state is an array with
// an element for each slot. Both spans hold int32s, which are read when the operation runs.
type Rows struct {
	Positions Span
	Slots     Span // if it is not set, the slot is 0
	// Apart gives each row its own position and slot, as in a step of several requests. A row whose slot is [Padding]
	// then changes no state. Otherwise the rows are one request's tokens in order, and the spans describe the first.
	Apart bool
}

// Padding is the slot of a row that no request has.
const Padding = -1

// Gather gives each row the token and the position of its slot's [State], or zeros if it is padding.
type Gather struct {
	States, Slots     Span
	Tokens, Positions Span
	Batch             int
}

func (Gather) isOp() {}
