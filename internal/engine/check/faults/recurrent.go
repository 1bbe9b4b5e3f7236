package faults

import (
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
)

// The faults that show only in a model with recurrent state. A KV cache would forgive both: a step that is run twice
// writes the same keys, and a request reads only the positions that it wrote.
const (
	WarmUpState    Fault = "warm-up-state"   // capture warms up with a real step, and puts back only the token and position
	UnclearedState Fault = "uncleared-state" // a request starts from the recurrent state that the last one left
)

// OfRecurrence lists those faults.
func OfRecurrence() []Fault { return []Fault{WarmUpState, UnclearedState} }

func plantInState(fault Fault, session devices.Session) (devices.Session, error) {
	if fault == WarmUpState {
		return warmingUp{session}, nil
	}
	keeper, able := session.(interface{ KeepState() })
	if !able {
		return nil, problem.Refused("this device has no recurrent state: use another")
	}
	keeper.KeepState()
	return session, nil
}

type warmingUp struct{ devices.Session }

func (w warmingUp) Capture() (devices.Graph, error) {
	if err := w.Forward(); err != nil {
		return nil, err
	}
	return w.Session.Capture()
}
