// Package decide is the built-in engine for Clef, which answers a System One request in one pass over one prompt.
//
// The prompt goes through the language model in pieces of at most 1,024 rows, and the joint schema head keeps what it
// needs of each. One more program, the conclusion, then gives every option's logit. The three arms run the same
// operations: [capture.Default] launches them from the host, [capture.Captured] replays a graph for each piece and for the
// conclusion, and [capture.OptOut] copies each piece's hidden states to the host and runs the head there.
package decide

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/models"
	"github.com/capbench/capbench/records"
)

// DefaultModel needs no download. Like every preset, it takes each byte of text as one token.
const DefaultModel = "seeded:tiny-clef"

// An Engine answers requests with one of the built-in arms.
type Engine struct {
	Device devices.Device
	Model  *models.Model
	Loop   capture.Loop
	Fault  string // one of [Faults] to plant, or ""

	// Started, if set, is when the process began: the time that loading is counted from.
	Started time.Time
	// Memory asks for [Result.MemoryBytes].
	Memory bool
}

// A Result is one request's answer, and what it took.
type Result struct {
	systemone.Decision
	CutTokens int  // were left off the end of the state, for it to fit
	NonFinite bool // some logit was not a number, so the probabilities are zeros that mean nothing

	Seconds        float64 // from the request to its probabilities, with tokenising and any captures
	CaptureSeconds float64
	LoadSeconds    float64 // only in the first result
	Replays        int     // as the graphs counted them
	Captures       int
	MemoryBytes    *int64 // in use on the device afterwards

	left bool // its client did, so there is no answer
}

// Replays returns how many graphs the captured arm must replay for a prompt: one for each piece, and the conclusion.
func Replays(inputTokens int) int { return (inputTokens+forward.PieceRows-1)/forward.PieceRows + 1 }

// CountTokens returns the length of a request's prompt, after its state has been cut to fit.
func CountTokens(model *models.Model, request systemone.Request) (int, error) {
	p, err := encode(model, request)
	return len(p.tokens), err
}

// Serve answers the requests in order in one session, and reports each as it ends. Graphs last as long as the session.
func (e Engine) Serve(ctx context.Context, requests []systemone.Request, report func(index int, result Result) error) error {
	return e.serve(ctx, requests, func(int) bool { return false }, report)
}

// serve gives up halfway each request whose client leaves.
func (e Engine) serve(ctx context.Context, requests []systemone.Request, leaves func(index int) bool, report func(int, Result) error) (err error) {
	if e.Started.IsZero() {
		e.Started = time.Now()
	}
	decider, err := e.open(requests)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, decider.Close()) }()
	loading := time.Since(e.Started)

	driven, err := plant(e.Fault, decider)
	if err != nil {
		return err
	}
	a := newArm(driven, e.Loop == capture.Captured)
	defer func() { err = errors.Join(err, a.close()) }()
	for i, request := range requests {
		result, err := e.answer(ctx, decider, a, request, leaves(i))
		if err != nil {
			return err
		}
		if i == 0 {
			result.LoadSeconds = loading.Seconds()
		}
		if err := report(i, result); err != nil {
			return err
		}
	}
	return nil
}

func (e Engine) open(requests []systemone.Request) (*forward.Decider, error) {
	device, longest, err := e.check(requests)
	if err != nil {
		return nil, err
	}
	if e.Loop != capture.OptOut {
		return device.OpenDecider(e.Model, longest, nil)
	}
	host, err := cpu.Open(0)
	if err != nil {
		return nil, err
	}
	return device.OpenDecider(e.Model, longest, host.(*forward.Device))
}

func (e Engine) answer(ctx context.Context, decider *forward.Decider, a *arm, request systemone.Request, leaves bool) (result Result, err error) {
	before, replays, began := decider.Counts(), a.replays(), time.Now()
	p, err := encode(e.Model, request)
	if err != nil {
		return result, err
	}
	if leaves && len(p.tokens) > forward.PieceRows {
		half := max(len(p.tokens)/forward.PieceRows/2, 1) * forward.PieceRows
		err = a.read(ctx, p.schema, p.tokens[:half])
		return Result{left: true, Seconds: time.Since(began).Seconds()}, err
	}
	logits, err := a.logits(ctx, p)
	if err != nil {
		return result, err
	}
	result.NonFinite = slices.ContainsFunc(logits, isNotFinite)
	result.Probabilities = probabilities(request, logits)
	result.Seconds = time.Since(began).Seconds()

	after := decider.Counts()
	result.InputTokens, result.CutTokens = len(p.tokens), p.cut
	result.Replays = a.replays() - replays
	result.Captures = int(after[records.Captures] - before[records.Captures])
	result.CaptureSeconds = after[records.CaptureSeconds] - before[records.CaptureSeconds]
	if e.Memory {
		result.MemoryBytes = new(int64)
		*result.MemoryBytes, err = decider.MemoryInUse()
	}
	return result, err
}
