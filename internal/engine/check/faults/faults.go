// Package faults plants the known ways in which capture goes wrong. Each changes what a session really does on
// its device; none touches a reported result.
package faults

import (
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
)

// A Fault is one way to go wrong.
type Fault string

// The faults. Those that concern a graph show only in the captured loop.
const (
	FrozenPosition Fault = "frozen-position" // the graph keeps the position that it was captured at
	StaleToken     Fault = "stale-token"     // the graph keeps the token that it was captured with
	LeftoverState  Fault = "leftover-state"  // after a longer prompt, decoding resumes where that one ended
	WrongColdStep  Fault = "wrong-cold-step" // the first replay of a process is fed the wrong token
	PastBlockEdge  Fault = "past-block-edge" // positions wrap around at BlockEdge
	BadProcess     Fault = "bad-process"     // every fifth leg has the stale token
	SilentFallback Fault = "silent-fallback" // replays are eager steps
	Leak           Fault = "leak"            // each request loses device memory
	NaNLogits      Fault = "nan-logits"      // the KV cache is corrupted
	FaultAfterTie  Fault = "fault-after-tie" // the position stops advancing, but only from LateStep on
	HiddenWait     Fault = "hidden-wait"     // one replay in eight first waits for the device, which changes no token
)

// All lists the faults.
func All() []Fault {
	alone := []Fault{FrozenPosition, StaleToken, LeftoverState, WrongColdStep, PastBlockEdge, BadProcess, SilentFallback, Leak, NaNLogits, FaultAfterTie, HiddenWait}
	return slices.Concat(alone, OfBatches(), OfRecurrence())
}

const (
	// BlockEdge is the first position that PastBlockEdge gets wrong.
	BlockEdge = 256
	// LateStep is the first step that FaultAfterTie gets wrong.
	LateStep = 6

	leakBytes = 512 << 10
)

// Plant returns session with the fault in it. leg is the number of the leg that this process runs.
func Plant(fault Fault, leg int, session devices.Session) (devices.Session, error) {
	if !slices.Contains(All(), fault) {
		return nil, problem.BadInput("there is no fault %q: use one of %v", fault, All())
	}
	if slices.Contains(OfRecurrence(), fault) {
		return plantInState(fault, session)
	}
	saboteur, able := session.(devices.Saboteur)
	if !able {
		return nil, problem.Refused("this device cannot plant faults: use another")
	}
	if fault == BadProcess {
		if leg%5 != 0 {
			return session, nil
		}
		fault = StaleToken
	}
	return &faulty{Session: session, saboteur: saboteur, fault: fault}, nil
}

type faulty struct {
	devices.Session
	saboteur devices.Saboteur
	fault    Fault

	prompt, lastPrompt int    // lengths
	step               int    // of this request
	fed                *int32 // the next input, if the loop chose it
}

func (f *faulty) Prefill(prompt []int32) error {
	f.lastPrompt, f.prompt, f.step, f.fed = f.prompt, len(prompt), 0, nil
	if err := f.Session.Prefill(prompt); err != nil {
		return err
	}
	if f.fault == Leak {
		return f.saboteur.Leak(leakBytes)
	}
	if f.fault == NaNLogits {
		return f.saboteur.Poison()
	}
	return nil
}

func (f *faulty) Feed(token int32, position int) error {
	f.fed = &token
	return f.Session.Feed(token, position)
}

func (f *faulty) Capture() (graph devices.Graph, err error) {
	switch f.fault {
	case FrozenPosition:
		return f.saboteur.CaptureFrozen(devices.Position)
	case StaleToken:
		return f.saboteur.CaptureFrozen(devices.Token)
	default:
		graph, err = f.Session.Capture()
		return faultyGraph{graph, f}, err
	}
}

type faultyGraph struct {
	devices.Graph
	session *faulty
}

func (g faultyGraph) Replay() (err error) {
	f := g.session
	position := f.prompt + f.step
	f.step++
	switch {
	case f.fault == SilentFallback:
		return f.Step()
	case f.fault == HiddenWait && f.step%8 == 1:
		_, _, err = f.Tokens()
	case f.fault == LeftoverState && f.lastPrompt > f.prompt:
		err = f.misfeed(0, f.lastPrompt+f.step-1)
	case f.fault == WrongColdStep && g.Replays() == 0:
		err = f.misfeed(1, position)
	case f.fault == PastBlockEdge && position >= BlockEdge:
		err = f.misfeed(0, position%BlockEdge)
	case f.fault == FaultAfterTie && f.step >= LateStep:
		err = f.misfeed(0, f.prompt+LateStep-2)
	}
	f.fed = nil
	if err != nil {
		return err
	}
	return g.Graph.Replay()
}

// misfeed sets the next position, and if shift is 1, swaps the next token for its neighbour.
func (f *faulty) misfeed(shift int32, position int) error {
	tokens, _, err := f.Tokens()
	if err != nil {
		return err
	}
	token := tokens[len(tokens)-1]
	if f.fed != nil {
		token = *f.fed
	}
	return f.Session.Feed(max(token-shift, shift-token), position)
}
