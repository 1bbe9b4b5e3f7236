// Package arms runs one leg of one arm, in a fresh process, and checks that its results are whole.
package arms

import (
	"context"
	"io"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/records"
)

// A Runner runs legs.
type Runner interface {
	// Check reports, as bad input, whatever would keep Run from trying the request, short of a missing program.
	Check(request protocol.Request) error
	// Run does the request and writes the engine's output to log. It leaves no process behind. An error spoils
	// the leg, but the outcome still holds whatever finished.
	Run(ctx context.Context, request protocol.Request, log io.Writer) (Outcome, error)
	// Processes returns what Run would start, in order. What is known only then, such as a port, keeps its placeholder.
	Processes(request protocol.Request) []Process
}

// An Outcome is what a leg gave.
type Outcome struct {
	Generations []records.Generation // by repeat, then by prompt
	Replays     *int                 // the leg's total, if the engine gives one
	// WarmupReplays and OtherReplays are as in [records.Leg].
	WarmupReplays *int
	OtherReplays  int
	// OutOfTime says that a server was given only the first requests, because of [Watch.Within].
	OutOfTime bool
	// OtherModels are those that a server lists besides the one that it was asked for. Only a watched leg looks.
	OtherModels []string
}
