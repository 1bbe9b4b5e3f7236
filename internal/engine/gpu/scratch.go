package gpu

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/op"
)

// scratch is the memory through which the kernels hand things on.
type scratch struct {
	normed, plain op.Span // inputs as BF16, with a norm and without
	queries       op.Span // of a prompt, as halves
	members       op.Span // of each expert
	parts         op.Span // of sums
	damped        op.Span // the input of a tiled product, after its damper
	widened       op.Span // matrices as BF16
	prepared      []*preparedScratch
}

// preparedScratch is where typed products find the values of one buffer.
type preparedScratch struct{ of, at op.Span }

func (s *scratch) preparedFor(x op.Span) *op.Span {
	i := slices.IndexFunc(s.prepared, func(p *preparedScratch) bool { return p.of == startOf(x) })
	if i < 0 {
		i = len(s.prepared)
		s.prepared = append(s.prepared, &preparedScratch{of: startOf(x)})
	}
	return &s.prepared[i].at
}

func (s *scratch) spans() []*op.Span {
	spans := []*op.Span{&s.normed, &s.plain, &s.queries, &s.members, &s.parts, &s.damped, &s.widened}
	for _, p := range s.prepared {
		spans = append(spans, &p.at)
	}
	return spans
}

// scratchFor returns sizes that are enough for ops, and for the same with fewer tokens.
func scratchFor(ops []op.Op) (s scratch) {
	need := func(span *op.Span, bytes int) { span.Size = max(span.Size, op.Align(int64(bytes))) }
	for _, o := range ops {
		if o, attends := o.(op.Attend); attends && o.Batch > 1 {
			need(&s.queries, o.Batch*o.Heads*o.HeadSize*halfSize)
		}
		if p, isProduct := productOf(o); isProduct {
			prepared, damped, widened := p.scratch()
			need(s.preparedFor(p.in.X), prepared)
			need(&s.damped, damped)
			need(&s.widened, widened)
		}
		in, vectors := batchedInput(o)
		if vectors == 0 {
			continue
		}
		if in.Norm.IsSet() {
			need(&s.normed, in.Batch*in.Width*bf16.Size)
		} else {
			need(&s.plain, in.Batch*vectors*in.Width*bf16.Size)
		}
		switch o := o.(type) {
		case op.Project:
			need(&s.parts, min(mostParts*in.Batch*op.TotalRows(o.Weights), mostSplitSums)*op.Word)
		case op.Gate:
			need(&s.members, len(o.Gates)*(1+in.Batch)*op.Word)
		case op.Mix:
			need(&s.members, len(o.Downs)*(1+in.Batch)*op.Word)
			need(&s.parts, in.Batch*o.Active*o.Downs[0].Rows*op.Word)
		}
	}
	return s
}

func scratchSize(ops []op.Op) (size int64) {
	s := scratchFor(ops)
	for _, span := range s.spans() {
		size += span.Size
	}
	return size
}

func (m *machine) Lend(memory op.Span) { m.lent = memory }

// layOutScratch divides what was lent for one program.
func (m *machine) layOutScratch(ops []op.Op) error {
	if size := scratchSize(ops); size > m.lent.Size {
		return fmt.Errorf("these operations need %d bytes of scratch, but %d were lent", size, m.lent.Size)
	}
	m.scratch = scratchFor(ops)
	var offset int64
	for _, span := range m.scratch.spans() {
		*span = m.lent.Slice(offset, span.Size)
		offset += span.Size
	}
	return nil
}
