package capture

import (
	"io"
	"math"
	"os"
	"slices"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/atomicfile"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/records"
)

// An inspector gives what an untimed request asks for beyond tokens. It holds one row of logits at a time.
type inspector struct {
	session   any // a devices.Session or a devices.Batch, for its abilities
	request   protocol.Request
	rounded   bool
	unround   func(dst []float32) error // reads the row being observed from before its rounding, if that can be done
	unrounded []float32
	logits    *os.File
	firstRows []int // where each prompt's rows of logits begin in a repeat, and last, where the next repeat does
}

func newInspector(session any, request protocol.Request, rounded bool) (in *inspector, err error) {
	in = &inspector{session: session, request: request, rounded: rounded, firstRows: []int{0}}
	if rounder, able := session.(devices.Rounder); able {
		in.unround = rounder.UnroundedLogits
	}
	for i := range request.Prompts {
		in.firstRows = append(in.firstRows, in.firstRows[i]+request.TokensFor(i))
	}
	if request.LogitsFile != "" {
		in.logits, err = os.Create(request.LogitsFile)
	}
	return in, err
}

// observer returns what fills in result step by step, or nil if the request lets the loop run freely.
func (in *inspector) observer(result *protocol.Result) Observer {
	force, dump := in.request.Prompts[result.Prompt].Force, in.request.Dump
	if force == nil && dump == nil && in.logits == nil && in.request.Top == 0 {
		return nil
	}
	result.Forced = force != nil
	return func(step int, logits []float32, picked int32) (int32, error) {
		next := picked
		if step < len(force) {
			next = force[step]
		}
		if in.request.Top > 0 {
			top, err := in.top(logits)
			if err != nil {
				return 0, err
			}
			result.Top = append(result.Top, top)
		}
		if in.logits != nil {
			row, data := result.Repeat*in.firstRows[len(in.request.Prompts)]+in.firstRows[result.Prompt]+step, mapped.Bytes(logits)
			if _, err := in.logits.WriteAt(data, int64(row)*int64(len(data))); err != nil {
				return 0, err
			}
		}
		if dump != nil && result.Repeat == 0 && result.Prompt == dump.Prompt && step == dump.Step {
			return next, in.dump(dump.File)
		}
		return next, nil
	}
}

// top returns the best tokens whose logits JSON can hold, best first and the lowest id among equals.
func (in *inspector) top(logits []float32) ([]records.Logit, error) {
	count := min(in.request.Top, len(logits))
	top := make([]records.Logit, 0, count+1)
	for id, logit := range logits {
		value, at := float64(logit), len(top)
		for at > 0 && value > top[at-1].Value {
			at--
		}
		if at < count && !math.IsNaN(value) && !math.IsInf(value, 0) {
			top = slices.Insert(top, at, records.Logit{Token: int32(id), Value: value})
			top = top[:min(len(top), count)]
		}
	}
	if !in.rounded || in.unround == nil {
		return top, nil
	}
	in.unrounded = slices.Grow(in.unrounded[:0], len(logits))[:len(logits)]
	err := in.unround(in.unrounded)
	for i := range top {
		top[i].Unrounded = new(float64(in.unrounded[top[i].Token]))
	}
	return top, err
}

func (in *inspector) dump(path string) error {
	tapper, able := in.session.(devices.Tapper)
	if !able {
		return nil
	}
	taps, err := tapper.Taps()
	if err != nil {
		return err
	}
	tensors := make([]safetensors.Tensor, len(taps))
	for i, tap := range taps {
		tensors[i] = safetensors.Tensor{Name: tap.Name, DType: "F32", Shape: []int{len(tap.Values)}, Data: mapped.Bytes(tap.Values)}
	}
	return atomicfile.Write(path, func(w io.Writer) error { return safetensors.Write(w, tensors) })
}

// finish adds what is known once a generation is over.
func (in *inspector) finish(result *protocol.Result) error {
	if annotator, able := in.session.(devices.Annotator); able {
		result.Notes = annotator.Annotations()
	}
	meter, able := in.session.(devices.MemoryMeter)
	if !in.request.Memory || !able {
		return nil
	}
	used, err := meter.MemoryInUse()
	if used >= 0 { // an emulator may say that more is free than there is
		result.MemoryBytes = &used
	}
	return err
}

func (in *inspector) close() error {
	if in.logits == nil {
		return nil
	}
	return in.logits.Close()
}
