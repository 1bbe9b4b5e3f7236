package forward

import (
	"fmt"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/models"
)

// network is a model in a machine's memory.
type network struct {
	*buffers
	config    models.Config
	weights   *models.Weights
	placed    map[*models.Tensor]op.Matrix
	positions int
}

// newNetwork lays a model out. Operations can be planned on it at once, and run once it has its memory.
func newNetwork(model *models.Model, options devices.Options, traits op.Traits, slots int) network {
	n := network{
		buffers: newBuffers(model.Config, options, traits, slots), config: model.Config, weights: model.Weights,
		placed: map[*models.Tensor]op.Matrix{}, positions: options.Positions,
	}
	for _, tensor := range model.Weights.All() {
		n.placed[tensor] = op.MatrixOf(tensor, op.Span{Block: op.Unplaced, Size: tensor.Bytes()})
	}
	return n
}

// A plan is the operations that take a batch of tokens through the layers.
type plan struct {
	*network
	count   int // of tokens
	rows    op.Rows
	ops     []op.Op
	tapped  []tap
	tapsEnd int64
}

type tap struct {
	name string
	span op.Span
}

// single plans a session's step. It reads its token from one op.State and its position from another.
func (n *network) single(tokenState, positionState op.Span) *plan {
	return n.layers(1, tokenState.Slice(op.TokenOffset, op.Word), op.Rows{Positions: positionState.Slice(op.PositionOffset, op.Word)})
}

// piece plans count tokens of a prompt. The inputs hold the position of the first, and then the tokens.
func (n *network) piece(count int) *plan {
	return n.layers(count, n.inputs.Slice(op.Word, int64(count)*op.Word), op.Rows{Positions: n.inputs.Slice(0, op.Word), Slots: n.rowSlots})
}

// layers plans the forward of count tokens up to the head.
func (n *network) layers(count int, tokens op.Span, rows op.Rows) *plan {
	p := &plan{network: n, count: count, rows: rows}
	p.add(op.Embed{Table: n.placed[n.weights.Embedding], Tokens: tokens, Out: n.residual, Batch: count}, "embedding", n.residual)
	for i, layer := range n.weights.Layers {
		prefix := fmt.Sprintf("layers.%d.", i)
		p.attention(prefix, i)
		p.mlp(prefix, layer)
	}
	return p
}

func (p *plan) attention(prefix string, index int) {
	c, layer := p.config, p.weights.Layers[index]
	p.add(op.Project{
		In: p.normalized(layer.AttentionNorm), Weights: p.matrices(layer.Query, layer.Key, layer.Value), Out: p.qkv,
	}, prefix+"qkv_proj", p.qkv)
	p.add(op.Attend{
		QKV: p.qkv, QueryNorm: p.placed[layer.QueryNorm], KeyNorm: p.placed[layer.KeyNorm], Rotary: p.rotary,
		Keys: p.states[index].keys, Values: p.states[index].values, Rows: p.rows, Scratch: p.scratch, Out: p.attended,
		Eps: float32(c.NormEps), Heads: c.Heads, KVHeads: c.KVHeads, HeadSize: c.HeadSize, Positions: p.positions, Batch: p.count,
	}, prefix+"attention", p.attended)
	p.add(op.Project{
		In:      op.Input{X: p.attended, Width: c.Heads * c.HeadSize, Batch: p.count},
		Weights: p.matrices(layer.Output), Out: p.residual,
	}, prefix+"o_proj", p.residual)
}

func (p *plan) mlp(prefix string, layer models.Layer) {
	c, in := p.config, p.normalized(layer.MLPNorm)
	var gates, ups, downs []op.Matrix
	for _, mlp := range layer.MLPs {
		gates, ups, downs = append(gates, p.placed[mlp.Gate]), append(ups, p.placed[mlp.Up]), append(downs, p.placed[mlp.Down])
	}
	if layer.Router != nil {
		p.add(op.Project{In: in, Weights: p.matrices(layer.Router), Out: p.routing}, prefix+"router", p.routing)
		p.ops = append(p.ops, op.Route{
			Logits: p.routing, Choices: p.choices, Experts: c.Experts, Active: c.ActiveExperts, Batch: p.count, Normalize: c.NormalizeRouting,
		})
	}
	p.add(op.Gate{In: in, Gates: gates, Ups: ups, Choices: p.choices, Active: max(c.ActiveExperts, 1), Out: p.gated}, prefix+"gate_up_proj", p.gated)

	gated := op.Input{X: p.gated, Width: c.MLP, Batch: p.count}
	var down op.Op = op.Project{In: gated, Weights: downs, Out: p.residual}
	if layer.Router != nil {
		down = op.Mix{In: gated, Downs: downs, Choices: p.choices, Active: c.ActiveExperts, Out: p.residual}
	}
	p.add(down, prefix+"down_proj", p.residual)
}

// add appends o, and if taps are on, a copy of the last token's row of its output. The copy is part of the
// step, so a graph replays it too.
func (p *plan) add(o op.Op, name string, out op.Span) {
	p.ops = append(p.ops, o)
	if !p.taps.IsSet() {
		return
	}
	row := p.lastRow(out, p.count)
	kept := p.taps.Slice(p.tapsEnd, row.Size)
	p.tapsEnd += row.Size
	p.ops, p.tapped = append(p.ops, op.Copy{Dst: kept, Src: row}), append(p.tapped, tap{name, kept})
}

func (p *plan) normalized(norm *models.Tensor) op.Input {
	return op.Input{X: p.residual, Norm: p.placed[norm], Eps: float32(p.config.NormEps), Width: p.config.Hidden, Batch: p.count}
}

// head computes the logits of each request's last token.
func (p *plan) head() op.Op {
	in := p.normalized(p.weights.FinalNorm)
	if !p.rows.Apart {
		in.X, in.Batch = p.lastRow(p.residual, p.count), 1
	}
	return op.Head{In: in, Weights: p.placed[p.weights.Head], Logits: p.logits, Candidates: p.candidates, Unrounded: p.unrounded}
}

func (n *network) pick(requests int) op.Op {
	return op.Pick{
		Candidates: n.firstRows(n.candidates, requests), State: n.state, History: n.history, Slots: n.rowSlots,
		HistorySize: n.positions, Batch: requests,
	}
}

func (n *network) lastRow(activations op.Span, count int) op.Span {
	size := activations.Size / int64(n.batch)
	return activations.Slice(int64(count-1)*size, size)
}

func (n *network) matrices(tensors ...*models.Tensor) []op.Matrix {
	matrices := make([]op.Matrix, len(tensors))
	for i, tensor := range tensors {
		matrices[i] = n.placed[tensor]
	}
	return matrices
}
