package contract

import (
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/sys/mapped"
)

type attentionShape struct {
	heads, kvHeads, headSize, position, batch int
	normed                                    bool
	rows                                      rowKind
	unrotated                                 int
	pairs, gated                              bool // a gated one has F32 norms
}

// A rowKind is whose tokens a batch has.
type rowKind string

const (
	inSession rowKind = ""
	inSlot    rowKind = " in a slot"
	apart     rowKind = " apart" // the position is then the furthest
)

func attentionCases(traits op.Traits) []testCase {
	// The positions lie on both sides of the edges at which kernels start another round or another block.
	shapes := []attentionShape{
		{heads: 1, kvHeads: 1, headSize: 8}, {heads: 9, kvHeads: 3, headSize: 64, position: 31},
		{heads: 4, kvHeads: 2, headSize: 128, position: 32, normed: true}, {heads: 2, kvHeads: 2, headSize: 128, position: 64},
		{heads: 6, kvHeads: 1, headSize: 80, position: 255, normed: true}, {heads: 4, kvHeads: 4, headSize: 24, position: 256},
		{heads: 3, kvHeads: 1, headSize: 256, position: 513, normed: true}, {heads: 32, kvHeads: 2, headSize: 128, position: 4099, normed: true},
		{heads: 2, kvHeads: 1, headSize: 6, position: 5}, {heads: 2, kvHeads: 1, headSize: 128, position: 2047},
		{heads: 4, kvHeads: 2, headSize: 64, position: 9, pairs: true},
		{heads: 4, kvHeads: 2, headSize: 256, position: 70, normed: true, unrotated: 192, gated: true},
		{heads: 2, kvHeads: 1, headSize: 24, position: 3, normed: true, unrotated: 18, gated: true},
		// With 24 requests, a GPU's block takes two or four of these heads.
		{heads: 8, kvHeads: 4, headSize: 32, position: 300, pairs: true}, {heads: 16, kvHeads: 4, headSize: 128, position: 40, normed: true},
		{heads: 16, kvHeads: 2, headSize: 24, position: 300, normed: true, unrotated: 8, gated: true},
	}
	var cases []testCase
	add := func(s attentionShape, batch int, rows rowKind) {
		s.batch, s.rows = batch, rows
		work := 2 * s.heads * s.headSize * (s.position + batch) * batch
		if s.headSize%traits.Multiple == 0 && work <= mostBatchWork && s.slots()*s.kvHeads*s.position*s.headSize <= mostCacheValues {
			name := fmt.Sprintf("%d/%d heads of %d, position %d, batch %d%s", s.heads, s.kvHeads, s.headSize, s.position, batch, rows)
			if s.pairs || s.gated {
				name += fmt.Sprintf(", %d rotated, in pairs %t, gated %t", s.headSize-s.unrotated, s.pairs, s.gated)
			}
			cases = append(cases, testCase{kernel: "attend", name: name, work: work, build: s.build})
		}
	}
	for _, s := range shapes {
		add(s, 1, inSession)
		add(s, 7, inSession)
		add(s, 131, inSession)
		add(s, 1, inSlot)
		add(s, 67, inSlot)
		add(s, 1, apart)
		add(s, 4, apart)
		add(s, 24, apart)
	}
	return cases
}

// mostCacheValues keeps a case quick to set up.
const mostCacheValues = 1_500_000

func (s attentionShape) slots() int {
	return map[rowKind]int{inSession: 1, inSlot: 2, apart: s.batch + 1}[s.rows]
}

// place returns the rows, and the slot and position of each.
func (s attentionShape) place(t *trial) (rows op.Rows, slots, positions []int32) {
	if s.rows == apart {
		slots, positions = t.slotsOf(s.batch), []int32{int32(s.position)}
		for len(positions) < s.batch {
			positions = append(positions, t.random.Int32N(positions[0]+1))
		}
		return op.Rows{Positions: t.integers(positions...).Span, Slots: t.integers(slots...).Span, Apart: true}, slots, positions
	}
	for token := range s.batch {
		slots, positions = append(slots, int32(s.slots()-1)), append(positions, int32(s.position+token))
	}
	rows.Positions = t.integers(positions[0]).Span
	if s.rows == inSlot {
		rows.Slots = t.integers(slots[0]).Span
	}
	return rows, slots, positions
}

func (s attentionShape) build(t *trial) []op.Op {
	positions, rotated, perQuery := s.position+s.batch+3, s.headSize-s.unrotated, 1
	if s.gated {
		perQuery, t.typing = 2, of(quant.F32)
	}
	queries := perQuery * s.heads
	heads := queries + 2*s.kvHeads
	rows, slotOf, positionOf := s.place(t)
	o := op.Attend{
		Rows: rows, Scratch: t.scratch(int64(s.slots()) * t.traits.AttentionScratch(s.heads, s.headSize)), Eps: eps,
		Heads: s.heads, KVHeads: s.kvHeads, HeadSize: s.headSize, Positions: positions, Batch: s.batch,
		Unrotated: s.unrotated, Pairs: s.pairs, Gated: s.gated,
	}
	filled := make([]int, s.slots())
	for token, slot := range slices.Backward(slotOf) {
		if slot != op.Padding {
			filled[slot] = int(positionOf[token])
		}
	}
	qkvBuffer, qkv := t.floats(s.batch*heads*s.headSize, 1)
	rotaryBuffer, rotary := t.floats(positions*rotated, 0.7) // any table will do, and a random one shows a wrong row
	o.QKV, o.Rotary = qkvBuffer.Span, rotaryBuffer.Span
	var queryNorm, keyNorm []float64
	if s.normed {
		o.QueryNorm, queryNorm = t.norm(s.headSize, 2)
		o.KeyNorm, keyNorm = t.norm(s.headSize, 1)
	}
	var keys, values []float64
	o.Keys, keys = t.cache("keys", s, positions, filled)
	o.Values, values = t.cache("values", s, positions, filled)

	vector := func(all []float64, index int) []float64 { return all[index*s.headSize:][:s.headSize] }
	var want []float64
	for token := range s.batch {
		position, firstHead := int(positionOf[token]), int(slotOf[token])*s.kvHeads
		if slotOf[token] == op.Padding {
			want = append(want, make([]float64, s.heads*s.headSize)...)
			continue
		}
		for head := range s.kvHeads {
			copy(vector(keys, (firstHead+head)*positions+position), s.rotate(vector(qkv, token*heads+queries+head), keyNorm, rotary[position*rotated:][:rotated]))
			copy(vector(values, (firstHead+head)*positions+position), vector(qkv, token*heads+queries+s.kvHeads+head))
		}
		for head := range s.heads {
			first := (firstHead + head/(s.heads/s.kvHeads)) * positions * s.headSize
			end := first + (position+1)*s.headSize
			want = append(want, attend(s.rotate(vector(qkv, token*heads+perQuery*head), queryNorm, rotary[position*rotated:][:rotated]), keys[first:end], values[first:end])...)
		}
	}
	o.Out = t.output("out", want, t.attentionTolerance(s))
	return []op.Op{o}
}

func (t *trial) attentionTolerance(s attentionShape) float64 {
	switch {
	case t.traits.CacheElement == op.Word:
		return singleTolerance
	case s.batch > 1:
		return promptTolerance
	}
	return halfTolerance
}

// cache returns a cache that is full before each slot's filled position and NaN from there on. The caller writes what
// the kernel must store into the values returned.
func (t *trial) cache(name string, s attentionShape, positions int, filled []int) (op.Span, []float64) {
	halves := make([]uint16, len(filled)*s.kvHeads*positions*s.headSize)
	singles := make([]float32, len(halves))
	for i := range halves {
		const signAndFraction, exponentOfOne = 0x83ff, 15
		halves[i] = uint16(t.random.Uint32())&signAndFraction | uint16(exponentOfOne-t.random.IntN(3))<<10
		if i/s.headSize%positions >= filled[i/(s.kvHeads*positions*s.headSize)] {
			halves[i] = 0xffff
		}
		singles[i] = bf16.FromHalf(halves[i])
	}
	data, decode := mapped.Bytes(halves), widen16(bf16.FromHalf)
	if t.traits.CacheElement == op.Word {
		data, decode = mapped.Bytes(singles), widen[float32]
	}
	want := decode(data)
	return t.buffer(data).expect(name, decode, want, t.attentionTolerance(s)), want
}

func (s attentionShape) rotate(x, norm, angles []float64) []float64 {
	if s.pairs {
		paired := x
		x = make([]float64, len(paired))
		for i, value := range paired {
			x[i/2+i%2*len(x)/2] = value
		}
	}
	if norm != nil {
		x = rmsNorm(x, norm)
	}
	half, out := len(angles)/2, slices.Clone(x)
	for i := range half {
		turned := complex(x[i], x[half+i]) * complex(angles[i], angles[half+i])
		out[i], out[half+i] = real(turned), imag(turned)
	}
	return out
}

func attend(query, keys, values []float64) []float64 {
	scores := multiply(keys, query)
	for i := range scores {
		scores[i] /= math.Sqrt(float64(len(query)))
	}
	out := make([]float64, len(query))
	for position, share := range softmax(scores) {
		for i := range out {
			out[i] += share * values[position*len(query)+i]
		}
	}
	return out
}
