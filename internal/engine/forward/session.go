package forward

import (
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/models"
)

// A session is a [devices.Session]. Its steps read their token and position straight from the one state.
type session struct {
	*loaded
	guard         *Guard
	step, forward op.Program
	tapped        []tap
}

func newSession(machine *countingMachine, traits op.Traits, model *models.Model, options devices.Options) (*session, error) {
	l, err := load(machine, traits, model, options, alone)
	if err != nil {
		return nil, err
	}
	s := &session{loaded: l, guard: NewGuard(model.Config, options.Positions)}
	p := s.single(s.state, s.state)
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
	return s.machine.Compile(append(slices.Clip(p.ops), p.head(), s.pick(1)))
}

func (s *session) Prefill(prompt []int32) error {
	if err := s.guard.Prefill(prompt); err != nil {
		return err
	}
	if err := s.read(0, prompt, 0); err != nil {
		return err
	}
	_, _, err := s.Tokens()
	return err
}

func (s *session) Step() error {
	if err := s.guard.Step(); err != nil {
		return err
	}
	return s.step.Launch()
}

func (s *session) Capture() (devices.Graph, error) { return captureGuarded(s.step, s.guard.Step) }

func (s *session) Forward() error {
	if err := s.guard.Forward(); err != nil {
		return err
	}
	return s.forward.Launch()
}

func (s *session) Logits(dst []float32) error { return s.readRow(dst, s.logits) }

func (s *session) readRow(dst []float32, row op.Span) error {
	if err := s.guard.Logits(dst); err != nil {
		return err
	}
	return s.machine.Read(mapped.Bytes(dst), row)
}

func (s *session) Feed(token int32, position int) error {
	if err := s.guard.Feed(token, position); err != nil {
		return err
	}
	inputs := mapped.Bytes([]int32{int32(position), token})
	return s.machine.Write(s.state.Slice(op.PositionOffset, int64(len(inputs))), inputs)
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
