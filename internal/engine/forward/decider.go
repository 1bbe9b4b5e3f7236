package forward

import (
	"errors"
	"fmt"
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/models"
)

// PieceRows is the most tokens in one piece of a prompt that a [Decider] reads.
const PieceRows = 1024

// Padded returns the rows of the program that takes so many tokens or options. Padding follows the last token, where no
// token attends to it and nothing reads the state that it spoils.
func Padded(count int) int {
	const step = 64
	return (count + step - 1) / step * step
}

// A Decider is a Clef on a device. For each request, call Begin, run each Piece in order, run the Conclusion, and read
// the Logits. The programs read all that differs between requests from the device, so a graph of one serves them all.
type Decider struct {
	*loaded
	head *jointHead
	host op.Machine // if it is set, it runs the head, and is ours to close
	// relay holds a piece's hidden states on their way to the head. It is nil if the head reads them where they are.
	relay []byte

	pieces, conclusions map[int]op.Program // by their rows
}

// forDeciding lays the head out, and returns the options and traits that the language model must be laid out with.
func (d *Device) forDeciding(model *models.Model, tokens int) (*jointHead, devices.Options, op.Traits) {
	options, traits := devices.Options{Positions: Padded(tokens)}, d.Traits
	rows := min(options.Positions, PieceRows)
	head := newJointHead(model, options.Positions, rows)
	head.source.inputs = op.Span{Block: op.Unplaced, Size: int64(1+rows) * op.Word}
	headOps := head.allOps(rows)
	traits.MaxBatch = PieceRows
	traits.Scratch = func(ops []op.Op) int64 { return d.Traits.Scratch(slices.Concat(ops, headOps)) }
	return head, options, traits
}

// CheckDecider reports, without allocating, whether OpenDecider would refuse. The model must have a joint head.
func (d *Device) CheckDecider(model *models.Model, tokens int) error {
	head, options, traits := d.forDeciding(model, tokens)
	if err := d.Check(model, options); err != nil {
		return err
	}
	if multiple := d.Traits.Multiple; head.Width%multiple != 0 || head.MLP%multiple != 0 {
		return problem.Refused("%s: its joint head's width (%d) and feedforward (%d) are not both multiples of %d, which %s needs: use --device cpu",
			model.Name, head.Width, head.MLP, multiple, d.About.Name)
	}
	for _, o := range head.allOps(1) {
		if !d.Traits.Runs(o) {
			return problem.Refused("%s needs the operation %s, which is not implemented on %s: use --device cpu", model.Name, op.Name(o), d.About.Name)
		}
	}
	if needs := model.Weights.Bytes() + newNetwork(model, options, traits, alone).size + head.size(); needs > d.About.Memory {
		return problem.BadInput("%s is too large for %s, which has %s: with its joint head it needs %s for %d tokens; use shorter requests or another device",
			model.Name, d.About.Name, gigabytes(d.About.Memory), gigabytes(needs), tokens)
	}
	return nil
}

// OpenDecider loads the model onto a new machine, for prompts of up to so many tokens. If host is set, every piece's
// hidden states are copied out, and the head runs there.
func (d *Device) OpenDecider(model *models.Model, tokens int, host *Device) (*Decider, error) {
	if err := d.CheckDecider(model, tokens); err != nil {
		return nil, err
	}
	return onNewMachine(d, model, func(machine *countingMachine) (*Decider, error) {
		head, options, traits := d.forDeciding(model, tokens)
		l, err := load(machine, traits, model, options, alone)
		if err != nil {
			return nil, err
		}
		decider := &Decider{loaded: l, head: head, pieces: map[int]op.Program{}, conclusions: map[int]op.Program{}}
		if err := decider.loadHead(host); err != nil {
			return nil, errors.Join(err, decider.closeHost())
		}
		return decider, nil
	})
}

func (d *Decider) loadHead(host *Device) (err error) {
	head, machine := d.head, op.Machine(d.machine)
	head.source = source{d.residual, d.inputs, d.placed[d.weights.FinalNorm], d.placed[d.weights.Head]}
	if host != nil {
		if d.relay, err = d.machine.Pin(int(d.residual.Size)); err != nil {
			return err
		}
		head.arena.add(&head.source.residual, int(d.residual.Size), 1)
		head.arena.add(&head.source.inputs, int(d.inputs.Size), 1)
	}
	var further []*models.Tensor
	// A device that is the host keeps the head, since two sets of threads would only take the cores from each other.
	if host != nil && !d.machine.immediate {
		if d.host, err = host.NewMachine(); err != nil {
			return err
		}
		machine, further = d.host, []*models.Tensor{d.weights.Head, d.weights.FinalNorm}
	}
	matrices, err := head.load(machine, further...)
	if err != nil {
		return err
	}
	if further != nil {
		head.source.vocabulary, head.source.finalNorm = matrices[0], matrices[1]
	}
	return d.machine.Read(make([]byte, op.StateSize), d.state) // waits, so that loading is over
}

// Begin forgets the last request, and tells the head where the questions of the next one lie.
func (d *Decider) Begin(schema joint.Schema) error {
	if schema.Tokens > d.positions {
		return fmt.Errorf("a prompt of %d tokens is longer than this session's %d: open it with more", schema.Tokens, d.positions)
	}
	if err := d.reset(0); err != nil {
		return err
	}
	return d.head.writeSchema(schema)
}

// Piece uploads at most [PieceRows] tokens, and returns the program that reads them. It is the same program for all
// pieces of about their number.
func (d *Decider) Piece(position int, tokens []int32) (program op.Program, err error) {
	rows := Padded(len(tokens))
	if rows > d.batch || position+rows > d.positions {
		return nil, fmt.Errorf("%d tokens from position %d are outside this session's %d", len(tokens), position, d.positions)
	}
	inputs := mapped.Bytes(slices.Concat([]int32{int32(position)}, tokens, make([]int32, rows-len(tokens))))
	if err := d.machine.Write(d.inputs, inputs); err != nil {
		return nil, err
	}
	if d.relay != nil {
		if err := d.head.machine.Write(d.head.source.inputs, inputs); err != nil {
			return nil, err
		}
	}
	return compiledOnce(d.pieces, rows, d.compilePiece)
}

func (d *Decider) compilePiece(rows int) (op.Program, error) {
	if d.relay == nil {
		return d.machine.Compile(append(d.piece(rows).ops, d.head.remember(rows)...))
	}
	layers, err := d.machine.Compile(d.piece(rows).ops)
	if err != nil {
		return nil, err
	}
	head, err := d.head.machine.Compile(d.head.remember(rows))
	return &relayedPiece{d, layers, head, d.relay[:rows*d.config.Hidden*op.Word]}, err
}

// Conclusion returns the program that gives the logits of so many options, once all the pieces have run.
func (d *Decider) Conclusion(options int) (op.Program, error) {
	return compiledOnce(d.conclusions, Padded(options), func(rows int) (op.Program, error) {
		return d.head.machine.Compile(d.head.conclude(rows))
	})
}

// Logits waits, then fills dst with a logit for each option, in the order of the schema.
func (d *Decider) Logits(dst []float32) error {
	return d.head.machine.Read(mapped.Bytes(dst), d.head.logits)
}

// Close frees the device. Close every graph of its programs first.
func (d *Decider) Close() error { return errors.Join(d.closeHost(), d.loaded.Close()) }

func (d *Decider) closeHost() error {
	if d.host == nil {
		return nil
	}
	return d.host.Close()
}

func compiledOnce(programs map[int]op.Program, rows int, compile func(rows int) (op.Program, error)) (op.Program, error) {
	if programs[rows] == nil {
		program, err := compile(rows)
		if err != nil {
			return nil, err
		}
		programs[rows] = program
	}
	return programs[rows], nil
}

// A relayedPiece waits for the language model, and takes its hidden states to the head through the host's memory.
type relayedPiece struct {
	decider      *Decider
	layers, head op.Program
	hidden       []byte
}

func (p *relayedPiece) Launch() error {
	d := p.decider
	if err := p.layers.Launch(); err != nil {
		return err
	}
	if err := d.machine.Read(p.hidden, d.residual); err != nil {
		return err
	}
	if err := d.head.machine.Write(d.head.source.residual, p.hidden); err != nil {
		return err
	}
	return p.head.Launch()
}

func (p *relayedPiece) Capture() (devices.Graph, error) {
	return nil, errors.New("a piece whose head runs on the host cannot be captured")
}
