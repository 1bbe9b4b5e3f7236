package decide

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/systemone"
)

// A session is a [forward.Decider], or one with a fault in it.
type session interface {
	Begin(schema joint.Schema) error
	Piece(position int, tokens []int32) (op.Program, error)
	Conclusion(options int) (op.Program, error)
	Logits(dst []float32) error
}

// An arm takes prompts through a session.
type arm struct {
	session  session
	captures bool
	graphs   map[op.Program]devices.Graph
}

func newArm(s session, captures bool) *arm {
	return &arm{session: s, captures: captures, graphs: map[op.Program]devices.Graph{}}
}

// read takes a prompt through the language model, piece by piece.
func (a *arm) read(ctx context.Context, schema joint.Schema, prompt []int32) error {
	if err := a.session.Begin(schema); err != nil {
		return err
	}
	position := 0
	for tokens := range slices.Chunk(prompt, forward.PieceRows) {
		if err := ctx.Err(); err != nil {
			return err
		}
		piece, err := a.session.Piece(position, tokens)
		if err != nil {
			return err
		}
		if err := a.run(piece); err != nil {
			return err
		}
		position += len(tokens)
	}
	return nil
}

// logits returns one for each option, in the order of the prompt.
func (a *arm) logits(ctx context.Context, p prompt) ([]float32, error) {
	if err := a.read(ctx, p.schema, p.tokens); err != nil {
		return nil, err
	}
	logits := make([]float32, p.schema.Options())
	conclusion, err := a.session.Conclusion(len(logits))
	if err != nil {
		return nil, err
	}
	if err := a.run(conclusion); err != nil {
		return nil, err
	}
	return logits, a.session.Logits(logits)
}

// run captures a program when it first meets it. Capturing runs nothing, so it leaves the recurrent state as it was.
func (a *arm) run(program op.Program) error {
	if !a.captures {
		return program.Launch()
	}
	if a.graphs[program] == nil {
		graph, err := program.Capture()
		if err != nil {
			return err
		}
		a.graphs[program] = graph
	}
	return a.graphs[program].Replay()
}

func (a *arm) replays() (count int) {
	for _, graph := range a.graphs {
		count += graph.Replays()
	}
	return count
}

func (a *arm) close() (err error) {
	for _, graph := range a.graphs {
		err = errors.Join(err, graph.Close())
	}
	return err
}

// probabilities takes the softmax of each question's logits, and puts its options back in the order of the request.
func probabilities(request systemone.Request, logits []float32) [][]float64 {
	all := make([][]float64, len(request.Questions))
	for i, question := range request.Questions {
		own := logits[:len(question.Options)]
		logits = logits[len(own):]
		all[i] = make([]float64, len(own))
		if slices.ContainsFunc(own, isNotFinite) {
			continue
		}
		highest, total := slices.Max(own), 0.0
		for j, at := range promptOrder(question) {
			all[i][at] = math.Exp(float64(own[j] - highest))
			total += all[i][at]
		}
		for j := range all[i] {
			all[i][j] /= total
		}
	}
	return all
}

func isNotFinite(logit float32) bool {
	return math.IsNaN(float64(logit)) || math.IsInf(float64(logit), 0)
}
