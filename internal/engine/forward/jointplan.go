package forward

import (
	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/engine/op"
)

// A jointPlan is operations of the head, on so many rows.
type jointPlan struct {
	*jointHead
	count int
	ops   []op.Op
}

// remember plans what the head keeps of a piece of count tokens.
func (h *jointHead) remember(count int) []op.Op {
	p, w := &jointPlan{jointHead: h, count: count}, h.weights
	position, tokens := h.source.inputs.Slice(0, op.Word), h.source.inputs.Slice(op.Word, int64(count)*op.Word)
	final := op.Input{X: h.source.residual, Norm: h.source.finalNorm, Eps: float32(h.model.Config.NormEps), Width: h.Hidden, Batch: count}

	p.add(op.Normalize{In: final, Gain: w.HiddenNorm.Weight.Span, Bias: w.HiddenNorm.Bias.Span, Eps: joint.NormEps, Out: h.hidden})
	p.add(op.Pool{X: h.hidden, Position: position, Ranges: h.ranges, Out: h.means, Width: h.Hidden, Batch: count, Count: pooledRanges})
	p.apply(h.memory, joint.Affine[op.Matrix]{Weight: w.Memory}, h.hidden)
	p.add(op.Embed{Table: h.source.vocabulary, Tokens: tokens, Out: h.hidden, Batch: count})
	p.add(op.Pool{X: h.hidden, Position: position, Ranges: h.rangesFrom(optionText), Out: h.lexical, Width: h.Hidden, Batch: count, Count: joint.MaxOptions})

	keep := func(memory op.Span, attention joint.Attention[op.Matrix], x op.Span) {
		p.apply(h.wide, h.keysAndValues(attention), x)
		p.add(op.Place{X: h.wide, Position: position, Out: memory, Width: 2 * h.Width, Batch: count})
	}
	for i, layer := range w.Routing {
		p.add(p.normalized(h.normed, layer.MemoryNorm, h.memory))
		keep(h.memories[i], layer.ToMemory, h.normed)
	}
	for i, layer := range w.Layers {
		keep(h.memories[h.RoutingLayers+i], layer.ToMemory, h.memory)
	}
	return p.ops
}

// conclude plans the way from all that was kept to the logits of count options.
func (h *jointHead) conclude(count int) []op.Op {
	p := &jointPlan{jointHead: h, count: count}
	p.routeOptions()
	p.count = joint.MaxQuestions
	p.joinFields()
	p.count = count
	p.scoreOptions()
	return p.ops
}

func (p *jointPlan) routeOptions() {
	w := p.weights
	p.apply(p.options, joint.Affine[op.Matrix]{Weight: w.OptionContext}, p.meansFrom(optionText))
	p.addProduct(p.options, w.OptionLexical, p.lexical)
	p.addProduct(p.options, w.OptionQuestion, p.meansFrom(optionQuestion))
	for i, layer := range w.Routing {
		p.add(p.normalized(p.normed, layer.QueryNorm, p.options))
		p.addAttention(p.options, layer.ToMemory, p.memories[i], optionMemory)
		p.addMLP(p.options, layer.MLPNorm, layer.MLP)
	}
}

// joinFields leaves each question's field in normed.
func (p *jointPlan) joinFields() {
	w := p.weights
	p.apply(p.queries, joint.Affine[op.Matrix]{Weight: w.Question}, p.meansFrom(questionText))
	p.add(op.Consult{
		Queries: p.queries, Keys: p.options, Values: p.options, Ranges: p.rangesFrom(ownOptions), Out: p.attended,
		Heads: 1, HeadSize: p.Width, Stride: p.Width, Batch: p.count,
	})
	p.add(op.Embed{Table: w.Types, Tokens: p.types, Out: p.fields, Batch: p.count})
	p.addProduct(p.fields, w.Question, p.meansFrom(questionText))
	p.addProduct(p.fields, w.Global, p.meansFrom(lastToken))
	summary := p.normalized(p.fields, w.SummaryNorm, p.attended)
	summary.Adds = true
	p.add(summary)

	for i, layer := range w.Layers {
		p.add(p.normalized(p.normed, layer.SelfNorm, p.fields))
		p.apply(p.wide, p.keysAndValues(layer.ToSelf), p.normed)
		p.addAttention(p.fields, layer.ToSelf, p.wide, questionPeers)
		p.add(p.normalized(p.normed, layer.QueryNorm, p.fields))
		p.addAttention(p.fields, layer.ToMemory, p.memories[p.RoutingLayers+i], questionMemory)
		p.addMLP(p.fields, layer.MLPNorm, layer.MLP)
	}
	p.add(p.normalized(p.normed, w.FieldNorm, p.fields))
}

func (p *jointPlan) scoreOptions() {
	w := p.weights
	p.add(p.normalized(p.queries, w.OptionNorm, p.options))
	p.add(op.Pair{Fields: p.normed, Options: p.queries, Owners: p.owners, Out: p.wide, Width: p.Width, Batch: p.count})
	p.activate(p.attended, w.Scorer.Up, p.wide)
	p.add(op.Score{
		Lexical: p.lexical, Question: p.meansFrom(optionQuestion), Global: p.meansFrom(lastToken), Pairs: p.wide, Activations: p.attended,
		Weight: w.Scorer.Down.Weight.Span, Bias: w.Scorer.Down.Bias.Span, PriorScale: w.PriorScale.Span, JointScale: w.JointScale.Span,
		Gate: w.Gate.Span, Logits: p.logits, Hidden: p.Hidden, Width: p.Width, Batch: p.count,
	})
}

// addAttention takes its queries from normed, and its keys and values from the given list's ranges of memory.
func (p *jointPlan) addAttention(stream op.Span, attention joint.Attention[op.Matrix], memory op.Span, list int) {
	p.apply(p.queries, outputs(attention.In, 0, p.Width), p.normed)
	p.add(op.Consult{
		Queries: p.queries, Keys: memory, Values: from(memory, p.Width), Ranges: p.rangesFrom(list), Out: p.attended,
		Heads: p.Heads, HeadSize: p.Width / p.Heads, Stride: 2 * p.Width, Batch: p.count,
	})
	p.addAffine(stream, attention.Out, p.attended)
}

func (p *jointPlan) addMLP(stream op.Span, norm joint.Affine[op.Matrix], mlp joint.MLP[op.Matrix]) {
	p.add(p.normalized(p.normed, norm, stream))
	p.activate(p.wide, mlp.Up, p.normed)
	p.addAffine(stream, mlp.Down, p.wide)
}

// apply sets out to the map of x. The bias is optional.
func (p *jointPlan) apply(out op.Span, affine joint.Affine[op.Matrix], x op.Span) {
	p.add(op.Place{Bias: affine.Bias.Span, Out: out, Width: affine.Weight.Rows, Batch: p.count})
	p.addProduct(out, affine.Weight, x)
}

func (p *jointPlan) activate(out op.Span, affine joint.Affine[op.Matrix], x op.Span) {
	p.apply(out, affine, x)
	p.add(op.Place{X: out, GELU: true, Out: out, Width: affine.Weight.Rows, Batch: p.count})
}

func (p *jointPlan) addAffine(stream op.Span, affine joint.Affine[op.Matrix], x op.Span) {
	p.add(op.Place{X: stream, Bias: affine.Bias.Span, Out: stream, Width: p.Width, Batch: p.count})
	p.addProduct(stream, affine.Weight, x)
}

func (p *jointPlan) addProduct(out op.Span, weights op.Matrix, x op.Span) {
	p.add(op.Project{In: op.Input{X: x, Width: weights.Width, Batch: p.count}, Weights: []op.Matrix{weights}, Out: out})
}

func (p *jointPlan) normalized(out op.Span, norm joint.Affine[op.Matrix], x op.Span) op.Normalize {
	return op.Normalize{In: op.Input{X: x, Width: p.Width, Batch: p.count}, Gain: norm.Weight.Span, Bias: norm.Bias.Span, Eps: joint.NormEps, Out: out}
}

func (p *jointPlan) add(o op.Op) { p.ops = append(p.ops, o) }

func (h *jointHead) rangesFrom(list int) op.Span { return from(h.ranges, list*op.RangeSize/op.Word) }

func (h *jointHead) meansFrom(list int) op.Span { return from(h.means, list*h.Hidden) }

func (h *jointHead) keysAndValues(attention joint.Attention[op.Matrix]) joint.Affine[op.Matrix] {
	return outputs(attention.In, h.Width, 2*h.Width)
}

// outputs returns the part of a map that makes count of its outputs, from first on.
func outputs(affine joint.Affine[op.Matrix], first, count int) joint.Affine[op.Matrix] {
	rowBytes := int64(affine.Weight.RowBytes())
	affine.Weight.Span, affine.Weight.Rows = affine.Weight.Slice(int64(first)*rowBytes, int64(count)*rowBytes), count
	affine.Bias.Span, affine.Bias.Width = affine.Bias.Slice(int64(first)*op.Word, int64(count)*op.Word), count
	return affine
}

// allOps plans the largest of each program, for pieces of so many rows.
func (h *jointHead) allOps(rows int) []op.Op {
	return append(h.remember(rows), h.conclude(joint.MaxOptions)...)
}
