package forward

import (
	"errors"
	"fmt"
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/models"
)

type session struct {
	network
	machine       op.Machine
	step, forward op.Program
	tapped        []tap
	minBatch      int
	batches       map[int]batchPrograms // by the number of tokens

	// next mirrors the device's position, so that a step past the cache is refused instead of queued. It is -1
	// before the first request.
	next int
}

// batchPrograms are the two parts of a prefill: layers for every batch, then finish after the last.
type batchPrograms struct{ layers, finish op.Program }

func newSession(machine op.Machine, traits op.Traits, model *models.Model, options devices.Options) (*session, error) {
	s := &session{machine: machine, batches: map[int]batchPrograms{}, minBatch: traits.MinBatch, next: -1, network: newNetwork(model, options, traits)}
	spans, err := machine.Load(model.Weights.All())
	if err != nil {
		return nil, err
	}
	for i, tensor := range model.Weights.All() {
		s.placed[tensor] = op.MatrixOf(tensor, spans[i])
	}
	if err := s.allocate(machine); err != nil {
		return nil, err
	}
	if err := machine.Write(s.rotary, mapped.Bytes(model.Config.RotaryTable(options.Positions))); err != nil {
		return nil, err
	}
	p := s.layers(1, s.state, s.state)
	s.tapped = p.tapped
	if s.forward, err = machine.Compile(append(slices.Clip(p.ops), p.head())); err != nil {
		return nil, err
	}
	if s.step, err = s.compileStep(p); err != nil {
		return nil, err
	}
	_, _, err = s.Tokens() // waits, so that loading is over when Open returns
	return s, err
}

func (s *session) compileStep(p *plan) (op.Program, error) {
	return s.machine.Compile(append(slices.Clip(p.ops), p.head(), s.pick()))
}

func (s *session) Prefill(prompt []int32) error {
	if err := s.config.CheckRequest(prompt, 0); err != nil {
		return err
	}
	if len(prompt) > s.positions {
		return s.outOfPositions(len(prompt) - 1)
	}
	if err := s.reset(); err != nil {
		return err
	}
	var programs batchPrograms
	for start := 0; start < len(prompt); {
		tokens := prompt[start:min(start+s.batch, len(prompt))]
		if len(tokens) < s.minBatch {
			tokens = tokens[:1]
		}
		var err error
		if programs, err = s.programsFor(len(tokens)); err != nil {
			return err
		}
		if err := s.writeInputs(start, tokens...); err != nil {
			return err
		}
		if err := programs.layers.Launch(); err != nil {
			return err
		}
		start += len(tokens)
	}
	fresh := op.State{Position: int32(len(prompt) - 1)}
	if err := s.machine.Write(s.state, mapped.Value(&fresh)); err != nil {
		return err
	}
	if err := programs.finish.Launch(); err != nil {
		return err
	}
	s.next = len(prompt)
	_, _, err := s.Tokens()
	return err
}

func (s *session) programsFor(count int) (programs batchPrograms, err error) {
	if programs, compiled := s.batches[count]; compiled {
		return programs, nil
	}
	p := s.layers(count, s.state, s.state)
	if programs.layers, err = s.machine.Compile(p.ops); err != nil {
		return programs, err
	}
	if programs.finish, err = s.machine.Compile([]op.Op{p.head(), s.pick()}); err != nil {
		return programs, err
	}
	s.batches[count] = programs
	return programs, nil
}

func (s *session) writeInputs(position int, tokens ...int32) error {
	inputs := mapped.Bytes(append([]int32{int32(position)}, tokens...))
	return s.machine.Write(s.state.Slice(op.PositionOffset, int64(len(inputs))), inputs)
}

func (s *session) Step() error { return s.advance(s.step.Launch) }

func (s *session) advance(launch func() error) error {
	if err := s.checkRoom(); err != nil {
		return err
	}
	s.next++
	return launch()
}

func (s *session) checkRoom() error {
	if s.next < 0 {
		return errors.New("there is no request to continue: call Prefill first")
	}
	if s.next >= s.positions {
		return s.outOfPositions(s.next)
	}
	return nil
}

func (s *session) outOfPositions(position int) error {
	return fmt.Errorf("position %d is outside this session's %d: open it with more", position, s.positions)
}

func (s *session) Capture() (devices.Graph, error) { return s.capture(s.step) }

func (s *session) capture(step op.Program) (devices.Graph, error) {
	recorded, err := step.Capture()
	if err != nil {
		return nil, err
	}
	return graph{recorded, s}, nil
}

// graph holds replays to the same limit as steps.
type graph struct {
	devices.Graph
	session *session
}

func (g graph) Replay() error { return g.session.advance(g.Graph.Replay) }

func (s *session) Forward() error {
	if err := s.checkRoom(); err != nil {
		return err
	}
	return s.forward.Launch()
}

func (s *session) Logits(dst []float32) error { return s.readRow(dst, s.logits) }

func (s *session) readRow(dst []float32, row op.Span) error {
	if len(dst) != s.config.Vocabulary {
		return fmt.Errorf("there are %d logits, but room for %d", s.config.Vocabulary, len(dst))
	}
	return s.machine.Read(mapped.Bytes(dst), row)
}

func (s *session) Feed(token int32, position int) error {
	if err := s.config.CheckRequest([]int32{token}, 0); err != nil {
		return err
	}
	if position < 0 || position >= s.positions {
		return s.outOfPositions(position)
	}
	s.next = position
	return s.writeInputs(position, token)
}

func (s *session) Tokens() ([]int32, bool, error) {
	// One transfer, since the clock may be running: the history follows the state.
	both := op.Span{Block: s.state.Block, Offset: s.state.Offset, Size: s.history.Offset + s.history.Size - s.state.Offset}
	data := make([]byte, both.Size)
	if err := s.machine.Read(data, both); err != nil {
		return nil, false, err
	}
	state, history := mapped.As[op.State](data)[0], mapped.As[int32](data[s.history.Offset-s.state.Offset:])
	return slices.Clone(history[:state.Picked]), state.NonFinite == 0, nil
}

func (s *session) Close() error { return s.machine.Close() }
