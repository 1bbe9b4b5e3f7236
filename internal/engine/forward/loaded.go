package forward

import (
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/models"
)

// loaded is a network on a machine, which can read prompts. A session and a batch each decode on one.
type loaded struct {
	network
	machine  *countingMachine
	prefills map[int]prefill // by the number of tokens

	keepsState bool
}

// A prefill has two parts: layers for every piece of a prompt, then finish after the last.
type prefill struct{ layers, finish op.Program }

func load(machine *countingMachine, traits op.Traits, model *models.Model, options devices.Options, slots int) (*loaded, error) {
	l := &loaded{network: newNetwork(model, options, traits, slots), machine: machine, prefills: map[int]prefill{}}
	spans, err := machine.Load(model.Weights.All())
	if err != nil {
		return nil, err
	}
	for i, tensor := range model.Weights.All() {
		l.placed[tensor] = op.MatrixOf(tensor, spans[i])
	}
	if err := l.allocate(machine); err != nil {
		return nil, err
	}
	machine.Lend(l.lent)
	return l, machine.Write(l.rotary, mapped.Bytes(model.Config.RotaryTable(options.Positions)))
}

// read queues a prompt into the slot that row 0 has, and the picking of its first token. It starts at position from,
// and keeps whatever the slot holds before that.
func (l *loaded) read(slot int, prompt []int32, from int) (err error) {
	if from == 0 {
		if err := l.reset(slot); err != nil {
			return err
		}
	}
	var programs prefill
	for start := from; start < len(prompt); {
		tokens := prompt[start:min(start+l.batch, len(prompt))]
		if programs, err = l.prefillOf(len(tokens)); err != nil {
			return err
		}
		if err := l.machine.Write(l.inputs, mapped.Bytes(slices.Concat([]int32{int32(start)}, tokens))); err != nil {
			return err
		}
		if err := programs.layers.Launch(); err != nil {
			return err
		}
		start += len(tokens)
	}
	fresh := op.State{Position: int32(len(prompt) - 1)}
	if err := l.machine.Write(l.ofSlot(l.state, slot), mapped.Value(&fresh)); err != nil {
		return err
	}
	return programs.finish.Launch()
}

func (l *loaded) prefillOf(count int) (programs prefill, err error) {
	if programs, compiled := l.prefills[count]; compiled {
		return programs, nil
	}
	p := l.piece(count)
	if programs.layers, err = l.machine.Compile(p.ops); err != nil {
		return programs, err
	}
	if programs.finish, err = l.machine.Compile([]op.Op{p.head(), l.pick(1)}); err != nil {
		return programs, err
	}
	l.prefills[count] = programs
	return programs, nil
}

// exactLogits returns the logits from before any rounding.
func (l *loaded) exactLogits() op.Span {
	if l.unrounded.IsSet() {
		return l.unrounded
	}
	return l.logits
}

var _ devices.Pinner = (*loaded)(nil)

func (l *loaded) PinLogits(count int) ([]float32, error) {
	memory, err := l.machine.Pin(count * op.Word)
	return mapped.As[float32](memory), err
}

func (l *loaded) MemoryInUse() (int64, error) { return l.machine.MemoryInUse() }

func (l *loaded) Close() error { return l.machine.Close() }

// A guardedGraph holds replays to the same limits as steps.
type guardedGraph struct {
	devices.Graph
	admit func() error
}

func captureGuarded(step op.Program, admit func() error) (devices.Graph, error) {
	recorded, err := step.Capture()
	if err != nil {
		return nil, err
	}
	return guardedGraph{recorded, admit}, nil
}

func (g guardedGraph) Replay() error {
	if err := g.admit(); err != nil {
		return err
	}
	return g.Graph.Replay()
}
