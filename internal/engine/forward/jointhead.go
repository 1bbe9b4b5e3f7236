package forward

import (
	"errors"
	"fmt"
	"slices"

	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/models"
)

// A jointHead is Clef's head in a machine's memory, which need not be the machine that has the language model.
type jointHead struct {
	joint.Shape
	jointBuffers
	model   *models.Model
	machine op.Machine
	weights joint.Weights[op.Matrix]
	source  source
}

// A source is what the head reads of the language model.
type source struct {
	residual, inputs      op.Span // of a piece: see [network.piece]
	finalNorm, vocabulary op.Matrix
}

// jointBuffers is all of the head's memory besides its weights.
type jointBuffers struct {
	arena buffers

	// The schema.
	ranges op.Span
	types  op.Span // of each question
	owners op.Span // each option's question

	// What the pieces of a prompt leave.
	means    op.Span   // of the hidden states, over each pooled range
	lexical  op.Span   // the mean of each option's rows of the vocabulary
	memories []op.Span // each token's keys and values, for each routing layer and then each joint layer

	hidden, memory                  op.Span // of a piece
	options, fields                 op.Span // the two streams that layers add to
	normed, queries, attended, wide op.Span // between operations
	logits                          op.Span
}

// These are the first rows of the lists in [jointBuffers.ranges]. Each list has a range for every option or for every
// question. Those past the request's last are empty, so that one graph serves every request that fits it.
const (
	optionText     = 0
	optionQuestion = optionText + joint.MaxOptions // the instructions of its question
	questionText   = optionQuestion + joint.MaxOptions
	lastToken      = questionText + joint.MaxQuestions
	pooledRanges   = lastToken + joint.MaxQuestions // the head needs the mean over each range up to here

	optionMemory   = pooledRanges // all the tokens
	questionMemory = optionMemory + joint.MaxOptions
	questionPeers  = questionMemory + joint.MaxQuestions // all the questions
	ownOptions     = questionPeers + joint.MaxQuestions
	allRanges      = ownOptions + joint.MaxQuestions
)

// newJointHead lays the head out for prompts of so many positions, in pieces of at most so many rows. Operations can be
// planned on it at once, and run once it is loaded.
func newJointHead(model *models.Model, positions, pieceRows int) *jointHead {
	h := &jointHead{Shape: model.JointHead.Shape, model: model}
	h.place(unplaced(model.JointHead.Tensors))
	rows := max(pieceRows, joint.MaxOptions)
	add := func(span *op.Span, values int) { h.arena.add(span, values, op.Word) }

	h.arena.add(&h.ranges, allRanges, op.RangeSize)
	add(&h.types, joint.MaxQuestions)
	add(&h.owners, joint.MaxOptions)
	add(&h.means, pooledRanges*h.Hidden)
	add(&h.lexical, joint.MaxOptions*h.Hidden)
	h.memories = make([]op.Span, h.RoutingLayers+h.Layers)
	for i := range h.memories {
		add(&h.memories[i], positions*2*h.Width)
	}
	add(&h.hidden, pieceRows*h.Hidden)
	add(&h.memory, pieceRows*h.Width)
	add(&h.options, joint.MaxOptions*h.Width)
	add(&h.fields, joint.MaxQuestions*h.Width)
	add(&h.normed, rows*h.Width)
	add(&h.queries, joint.MaxOptions*h.Width)
	add(&h.attended, joint.MaxOptions*h.Width)
	add(&h.wide, rows*max(h.MLP, 4*h.Width))
	add(&h.logits, joint.MaxOptions)
	return h
}

func unplaced(tensors []*models.Tensor) []op.Span {
	spans := make([]op.Span, len(tensors))
	for i, tensor := range tensors {
		spans[i] = op.Span{Block: op.Unplaced, Size: tensor.Bytes()}
	}
	return spans
}

// place gives each of the head's tensors its span.
func (h *jointHead) place(spans []op.Span) {
	placed := map[string]op.Matrix{}
	for i, tensor := range h.model.JointHead.Tensors {
		placed[tensor.Name] = op.MatrixOf(tensor, spans[i])
	}
	h.weights = joint.LayOut(h.Shape, func(name string, _ ...int) op.Matrix { return placed[name] })
}

func (h *jointHead) size() int64 { return op.PackedSize(h.model.JointHead.Tensors) + h.arena.size }

// load puts the head on a machine, after any further tensors, whose matrices it returns.
func (h *jointHead) load(machine op.Machine, further ...*models.Tensor) ([]op.Matrix, error) {
	spans, err := machine.Load(slices.Concat(further, h.model.JointHead.Tensors))
	if err != nil {
		return nil, err
	}
	h.machine = machine
	h.place(spans[len(further):])
	matrices := make([]op.Matrix, len(further))
	for i, tensor := range further {
		matrices[i] = op.MatrixOf(tensor, spans[i])
	}
	return matrices, h.arena.allocate(machine)
}

// writeSchema refuses a schema that would take the operations outside their memory.
func (h *jointHead) writeSchema(schema joint.Schema) error {
	if len(schema.Questions) > joint.MaxQuestions || schema.Options() > joint.MaxOptions {
		return fmt.Errorf("the head has no room for %d questions with %d options", len(schema.Questions), schema.Options())
	}
	ranges, types, owners := make([]joint.Range, allRanges), make([]int32, joint.MaxQuestions), make([]int32, joint.MaxOptions)
	tokens := joint.Range{End: int32(schema.Tokens)}
	var option int32
	for i, question := range schema.Questions {
		types[i] = question.Type
		ranges[questionText+i] = question.Instructions
		ranges[lastToken+i] = joint.Range{Start: tokens.End - 1, End: tokens.End}
		ranges[questionMemory+i] = tokens
		ranges[questionPeers+i] = joint.Range{End: int32(len(schema.Questions))}
		ranges[ownOptions+i] = joint.Range{Start: option, End: option + int32(len(question.Options))}
		for _, text := range question.Options {
			owners[option] = int32(i)
			ranges[optionText+option] = text
			ranges[optionQuestion+option] = question.Instructions
			ranges[optionMemory+option] = tokens
			option++
		}
	}
	return errors.Join(
		h.machine.Write(h.ranges, mapped.Bytes(ranges)),
		h.machine.Write(h.types, mapped.Bytes(types)),
		h.machine.Write(h.owners, mapped.Bytes(owners)),
	)
}
