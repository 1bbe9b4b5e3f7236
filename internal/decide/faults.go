package decide

import (
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/problem"
)

// A Fault is a known way in which capture goes wrong. It changes what a session really does on its device, and touches
// no reported result.
type Fault struct {
	Name string
	wrap func(*forward.Decider) session
}

// Faults are meant for the captured arm. The last spoils its replays, and all the others its probabilities.
var Faults = []Fault{
	// Every piece is read at the first one's position, which shows past 1,024 tokens.
	{"frozen-position", func(d *forward.Decider) session {
		return frozenPosition{d}
	}},
	// A graph keeps the tokens that it was captured with.
	{"stale-piece", func(d *forward.Decider) session {
		return stalePiece{d, map[op.Program][]int32{}}
	}},
	// The head keeps the first request's places of questions and options.
	{"stale-schema", func(d *forward.Decider) session {
		return &staleSchema{Decider: d}
	}},
	// The head takes the padding after a prompt for part of it.
	{"unmasked-padding", func(d *forward.Decider) session {
		return unmaskedPadding{d}
	}},
	// A request starts from the recurrent state that the last one left.
	{"uncleared-state", func(d *forward.Decider) session {
		d.KeepState()
		return d
	}},
	// Capture warms up with a real run of the piece, which advances the recurrent state.
	{"warm-up-state", func(d *forward.Decider) session {
		return wrappedPieces{d, func(p op.Program) op.Program { return warmingUp{p} }}
	}},
	// A piece's replays are eager launches.
	{"silent-fallback", func(d *forward.Decider) session {
		return wrappedPieces{d, func(p op.Program) op.Program { return fallingBack{p} }}
	}},
}

func plant(name string, decider *forward.Decider) (session, error) {
	if name == "" {
		return decider, nil
	}
	var names []string
	for _, fault := range Faults {
		if fault.Name == name {
			return fault.wrap(decider), nil
		}
		names = append(names, fault.Name)
	}
	return nil, problem.BadInput("there is no fault %q for deciding: use one of %v", name, names)
}

type frozenPosition struct{ *forward.Decider }

func (f frozenPosition) Piece(_ int, tokens []int32) (op.Program, error) {
	return f.Decider.Piece(0, tokens)
}

type stalePiece struct {
	*forward.Decider
	first map[op.Program][]int32
}

func (s stalePiece) Piece(position int, tokens []int32) (op.Program, error) {
	program, err := s.Decider.Piece(position, tokens)
	if err != nil {
		return nil, err
	}
	if s.first[program] == nil {
		s.first[program] = slices.Clone(tokens)
	}
	return s.Decider.Piece(position, s.first[program])
}

type staleSchema struct {
	*forward.Decider
	first *joint.Schema
}

func (s *staleSchema) Begin(schema joint.Schema) error {
	if s.first == nil {
		s.first = &schema
	}
	return s.Decider.Begin(*s.first)
}

type unmaskedPadding struct{ *forward.Decider }

func (u unmaskedPadding) Begin(schema joint.Schema) error {
	schema.Tokens = forward.Padded(schema.Tokens)
	return u.Decider.Begin(schema)
}

type wrappedPieces struct {
	*forward.Decider
	wrap func(op.Program) op.Program
}

func (w wrappedPieces) Piece(position int, tokens []int32) (op.Program, error) {
	program, err := w.Decider.Piece(position, tokens)
	return w.wrap(program), err
}

type warmingUp struct{ op.Program }

func (w warmingUp) Capture() (devices.Graph, error) {
	if err := w.Launch(); err != nil {
		return nil, err
	}
	return w.Program.Capture()
}

type fallingBack struct{ op.Program }

func (f fallingBack) Capture() (devices.Graph, error) {
	graph, err := f.Program.Capture()
	return unusedGraph{graph, f.Program}, err
}

type unusedGraph struct {
	devices.Graph
	program op.Program
}

func (g unusedGraph) Replay() error { return g.program.Launch() }
