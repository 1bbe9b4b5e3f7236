package forward

import (
	"fmt"
	"math/bits"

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
	n := network{config: model.Config, weights: model.Weights, placed: map[*models.Tensor]op.Matrix{}, positions: options.Positions}
	quantised, offset := false, int64(0) // what the machine needs may depend on which tensors [op.Pack] leaves end to end
	for _, tensor := range model.Weights.All() {
		n.placed[tensor] = op.MatrixOf(tensor, op.Span{Block: op.Unplaced, Offset: offset, Size: tensor.Bytes()})
		offset += op.Align(tensor.Bytes())
		quantised = quantised || tensor.Type.Quantised()
	}
	// Weights are quantised to save memory, so a prompt is read in pieces that take at most a seventh as much again.
	const leastBatch, share = 256, 7
	n.layOut(options, traits, slots)
	for quantised && n.batch > max(leastBatch, n.bucket) && n.size-n.stateSize() > model.Weights.Bytes()/share {
		traits.MaxBatch = max(1<<(bits.Len(uint(n.batch-1))-1), leastBatch)
		n.layOut(options, traits, slots)
	}
	return n
}

func (n *network) layOut(options devices.Options, traits op.Traits, slots int) {
	n.buffers = newBuffers(n.config, options, traits, slots)
	step := plan{network: n, count: n.bucket, rows: op.Rows{Apart: true}}
	n.add(&n.lent, int(traits.Scratch(append(n.piece(n.batch).ops, step.head()))), 1)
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
		if layer.DeltaNet != nil {
			p.deltaNet(prefix, i)
		} else {
			p.attention(prefix, i)
		}
		p.mlp(prefix, layer)
	}
	return p
}

func (p *plan) attention(prefix string, index int) {
	c, layer := p.config, p.weights.Layers[index]
	attend := op.Attend{
		QueryNorm: p.placed[layer.QueryNorm], KeyNorm: p.placed[layer.KeyNorm], Rotary: p.rotary,
		Keys: p.states[index].keys, Values: p.states[index].values, Rows: p.rows, Scratch: p.scratch,
		Eps: float32(c.NormEps), Heads: c.Heads, KVHeads: c.KVHeads, HeadSize: c.HeadSize, Positions: p.positions, Batch: p.count,
		Unrotated: c.HeadSize - c.RotarySize(), Pairs: c.RotatesPairs, Gated: c.HasGatedAttention(),
	}
	attend.QKV, attend.Out = p.rowsOf(p.qkv, attend.Width()), p.rowsOf(p.attended, c.Heads*c.HeadSize)
	p.ops = append(p.ops, op.Project{In: p.normalized(layer.AttentionNorm), Weights: p.matrices(layer.Query, layer.Key, layer.Value), Out: attend.QKV})
	if layer.QueryBias != nil {
		biases := [3]op.Span{p.placed[layer.QueryBias].Span, p.placed[layer.KeyBias].Span, p.placed[layer.ValueBias].Span}
		p.ops = append(p.ops, op.AddBias{X: attend.QKV, Biases: biases, Batch: p.count})
	}
	p.tap(prefix+"qkv_proj", attend.QKV)
	p.add(attend, prefix+"attention", attend.Out)

	attended := p.input(attend.Out, c.Heads*c.HeadSize)
	if attend.Gated {
		attended.Damper = op.Damper{Logits: from(attend.QKV, c.HeadSize), Stride: attend.Width(), Run: c.HeadSize, RunStride: attend.QueryStride()}
	}
	p.add(op.Project{In: attended, Weights: p.matrices(layer.Output), Out: p.residual}, prefix+"o_proj", p.residual)
}

func (p *plan) deltaNet(prefix string, index int) {
	layer := p.weights.Layers[index]
	w := layer.DeltaNet
	recur := op.Recur{
		DeltaNet: p.config.DeltaNet, State: p.states[index].running, Rows: p.rows, Eps: float32(p.config.NormEps), Batch: p.count,
		Convolution: p.placed[w.Convolution].Span, Decay: p.placed[w.Decay].Span, AlphaBias: p.placed[w.AlphaBias].Span, Norm: p.placed[w.Norm].Span,
	}
	recur.In, recur.Out = p.rowsOf(p.qkv, recur.Width()), p.rowsOf(p.attended, recur.Values())
	p.add(op.Project{In: p.normalized(layer.AttentionNorm), Weights: p.matrices(w.QKV, w.Gate, w.Beta, w.Alpha), Out: recur.In}, prefix+"in_proj", recur.In)
	p.add(recur, prefix+"linear_attention", recur.Out)
	if p.taps.IsSet() { // the step leaves the state where it is, so it needs no copy
		p.tapped = append(p.tapped, tap{prefix + "recurrent_state", recur.State})
	}
	p.add(op.Project{In: p.input(recur.Out, recur.Values()), Weights: p.matrices(w.Output), Out: p.residual}, prefix+"out_proj", p.residual)
}

func (p *plan) mlp(prefix string, layer models.Layer) {
	c, in := p.config, p.normalized(layer.MLPNorm)
	if layer.Router != nil {
		p.mixture(prefix, layer)
		return
	}
	mlp := layer.MLPs[0]
	p.add(op.Gate{In: in, Gates: p.matrices(mlp.Gate), Ups: p.matrices(mlp.Up), Active: 1, Out: p.gated}, prefix+"gate_up_proj", p.gated)
	p.add(op.Project{In: p.input(p.gated, c.MLP), Weights: p.matrices(mlp.Down), Out: p.residual}, prefix+"down_proj", p.residual)
}

// mixture has the router's product give the shared expert's gate too, after the experts' logits.
func (p *plan) mixture(prefix string, layer models.Layer) {
	c, in, shared := p.config, p.normalized(layer.MLPNorm), layer.Shared
	var gates, ups, downs []op.Matrix
	for _, mlp := range layer.MLPs {
		gates, ups, downs = append(gates, p.placed[mlp.Gate]), append(ups, p.placed[mlp.Up]), append(downs, p.placed[mlp.Down])
	}
	routers := p.matrices(layer.Router)
	if shared != nil {
		routers = p.matrices(layer.Router, layer.SharedGate)
	}
	logits := op.TotalRows(routers)
	p.add(op.Project{In: in, Weights: routers, Out: p.routing}, prefix+"router", p.routing)
	p.ops = append(p.ops, op.Route{
		Logits: p.routing, Choices: p.choices, Experts: c.Experts, Active: c.ActiveExperts, Batch: p.count,
		Normalize: c.NormalizeRouting, Extra: logits - c.Experts,
	})
	if shared != nil {
		p.add(op.Gate{In: in, Gates: p.matrices(shared.Gate), Ups: p.matrices(shared.Up), Active: 1, Out: p.shared}, prefix+"shared_expert.gate_up_proj", p.shared)
	}
	p.add(op.Gate{In: in, Gates: gates, Ups: ups, Choices: p.choices, Active: c.ActiveExperts, Out: p.gated}, prefix+"gate_up_proj", p.gated)
	p.add(op.Mix{In: p.input(p.gated, c.MLP), Downs: downs, Choices: p.choices, Active: c.ActiveExperts, Out: p.residual}, prefix+"down_proj", p.residual)
	if shared != nil {
		gated := p.input(p.shared, c.SharedMLP)
		gated.Damper = op.Damper{Logits: from(p.routing, c.Experts), Stride: logits, Run: 1}
		p.add(op.Project{In: gated, Weights: p.matrices(shared.Down), Out: p.residual}, prefix+"shared_expert.down_proj", p.residual)
	}
}

// add appends o, and taps its output.
func (p *plan) add(o op.Op, name string, out op.Span) {
	p.ops = append(p.ops, o)
	p.tap(name, out)
}

// tap appends a copy of the last token's row of out, if taps are on. The copy is part of the step, so a graph
// replays it too.
func (p *plan) tap(name string, out op.Span) {
	if !p.taps.IsSet() {
		return
	}
	row := p.lastRow(out, p.count)
	kept := p.taps.Slice(p.tapsEnd, row.Size)
	p.tapsEnd += row.Size
	p.ops, p.tapped = append(p.ops, op.Copy{Dst: kept, Src: row}), append(p.tapped, tap{name, kept})
}

func (p *plan) input(x op.Span, width int) op.Input {
	return op.Input{X: x, Width: width, Batch: p.count}
}

func (p *plan) normalized(norm *models.Tensor) op.Input {
	in := p.input(p.residual, p.config.Hidden)
	in.Norm, in.Eps = p.placed[norm], float32(p.config.NormEps)
	return in
}

// rowsOf narrows a buffer that has room for the rows of either kind of layer.
func (n *network) rowsOf(buffer op.Span, width int) op.Span {
	return buffer.Slice(0, int64(n.batch*width)*op.Word)
}

// from returns values without so many at the start.
func from(values op.Span, first int) op.Span {
	skipped := int64(first) * op.Word
	return values.Slice(skipped, values.Size-skipped)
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
