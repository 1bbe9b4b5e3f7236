package contract

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/splitmix"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/models"
)

func tokenCases(traits op.Traits) []testCase {
	cases := []testCase{
		{kernel: "head, pick", name: "3 tokens", build: pickBest(3, 8)},
		{kernel: "head, pick", name: "32,771 tokens", work: 32771 * 72, build: pickBest(32771, 72)},
		{kernel: "head, pick", name: "1,029 tokens of width 2,568", work: 1029 * 2568, build: pickBest(1029, 2568)},
		{kernel: "head, pick", name: "equal logits", build: pickAmong(false, 9, map[int]float32{699: 10, 45: 10, 44: 10, 600: 10}, 44)},
		{kernel: "head, pick", name: "negative logits", build: pickAmong(false, -9, map[int]float32{699: -3}, 699)},
		{kernel: "head, pick", name: "a NaN", build: pickAmong(false, 1, map[int]float32{3: 5, 650: float32(math.NaN())}, 650)},
		{kernel: "head, pick", name: "logits that differ by 2⁻¹⁰", build: pickAmong(false, 0, map[int]float32{63: 1, 618: 1 + 0x1p-10}, 618)},
		{kernel: "head, pick", name: "the same, rounded to BF16", build: pickAmong(true, 0, map[int]float32{63: 1, 618: 1 + 0x1p-10}, 63)},
		{kernel: "copy", name: "1,031 words", build: copyWords(1031)},
		{kernel: "sweep", name: "a bit in the first word", work: op.SweepUnit / 16, build: sweep(0)},
		{kernel: "sweep", name: "a bit in the last word", work: op.SweepUnit / 16, build: sweep(3*op.SweepUnit - op.Word)},
		{kernel: "seed", name: "43×48 weights", build: seedWeights(43, 48)},
		{kernel: "seed", name: "1,043×1,048 weights", work: 1043 * 1048, build: seedWeights(1043, 1048)},
	}
	for _, batch := range batches(traits) {
		cases = append(cases, testCase{kernel: "embed", name: fmt.Sprintf("width 2,056, batch %d", batch), build: embed(11, 2056, batch)})
		for _, size := range [][2]int{{2, 2}, {5, 3}, {128, 8}, {511, 33}} {
			for _, normalize := range []bool{false, true} {
				name := fmt.Sprintf("%d of %d experts, normalised %t, batch %d", size[1], size[0], normalize, batch)
				cases = append(cases, testCase{kernel: "route", name: name, build: route(size[0], size[1], batch, normalize)})
			}
		}
	}
	return cases
}

func embed(vocabulary, width, batch int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		tables, all := t.matrices(1, vocabulary, width)
		table, values, tolerance := tables[0], all[0], float64(exact)
		if table.Type.Quantised() {
			tolerance = singleTolerance
		}
		var tokens []int32
		var want []float64
		for i := range batch {
			token := vocabulary - 1 - i%vocabulary
			tokens, want = append(tokens, int32(token)), append(want, values[token*width:][:width]...)
		}
		return []op.Op{op.Embed{Table: table, Tokens: t.integers(tokens...).Span, Out: t.output("out", want, tolerance), Batch: batch}}
	}
}

func route(experts, active, batch int, normalize bool) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		extra := experts % 2
		logits := make([]float32, batch*(experts+extra))
		for i := range logits {
			logits[i] = float32(t.random.IntN(2*experts)) * 4 / float32(experts) // few enough values that some tie
		}
		var want []float64
		for row := range slices.Chunk(widen[float32](mapped.Bytes(logits)), experts+extra) {
			row = row[:experts]
			order, shares := t.random.Perm(experts), softmax(row)
			slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(row[b], row[a]), a-b) })
			var total float64
			for _, expert := range order[:active] {
				total += shares[expert]
			}
			if !normalize {
				total = 1
			}
			for _, expert := range order[:active] {
				want = append(want, float64(expert)/float64(experts), shares[expert]/total)
			}
		}
		decode := func(data []byte) (values []float64) {
			for _, choice := range mapped.As[op.Choice](data) {
				values = append(values, float64(choice.Expert)/float64(experts), float64(choice.Weight))
			}
			return values
		}
		choices := t.buffer(nans(batch*active*op.ChoiceSize)).expect("choices", decode, want, singleTolerance)
		return []op.Op{op.Route{
			Logits: t.buffer(mapped.Bytes(logits)).Span, Choices: choices, Experts: experts, Active: active, Batch: batch, Normalize: normalize, Extra: extra,
		}}
	}
}

func pickBest(vocabulary, width int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		in, x := t.input(width, 1, true)
		weights, values := t.matrices(1, vocabulary, width)
		want := multiply(values[0], x[0])
		head := op.Head{In: in, Weights: weights[0], Logits: t.output("logits", want, singleTolerance)}
		return t.thenPick(head, want, slices.Index(want, slices.Max(want)))
	}
}

// pickAmong arranges for exactly the given logits, and rest everywhere else: the input is all ones, and each row
// holds its logit as the sum of two BF16 values.
func pickAmong(rounded bool, rest float32, logits map[int]float32, winner int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		const vocabulary, width = 700, 8
		weights := make([]byte, vocabulary*width*bf16.Size)
		var unrounded, want []float64
		for token := range vocabulary {
			logit := cmp.Or(logits[token], rest)
			bf16.Put(weights, token*width, logit)
			bf16.Put(weights, token*width+1, logit-bf16.Round(logit))
			unrounded, want = append(unrounded, float64(logit)), append(want, float64(bf16.Round(logit)))
		}
		ones := t.buffer(mapped.Bytes(slices.Repeat([]uint16{bf16.Bits(1)}, width)))
		head := op.Head{Weights: op.Matrix{Span: t.buffer(weights).Span, Rows: vocabulary, Width: width}, In: op.Input{
			X:    t.buffer(mapped.Bytes(slices.Repeat([]float32{1}, width))).Span,
			Norm: op.Matrix{Span: ones.Span, Rows: 1, Width: width}, Width: width, Batch: 1,
		}}
		head.Logits = t.output("logits", unrounded, singleTolerance)
		if rounded {
			head.Unrounded, head.Logits = head.Logits, t.output("rounded logits", want, exact)
		}
		return t.thenPick(head, unrounded, winner)
	}
}

func (t *trial) thenPick(head op.Head, logits []float64, winner int) []op.Op {
	head.Candidates = t.scratch(int64((len(logits) + t.traits.CandidateRows - 1) / t.traits.CandidateRows * op.CandidateSize))
	after := op.State{Picked: 2, Position: 42, Token: int32(winner)}
	if math.IsNaN(logits[winner]) {
		after.NonFinite = 1
	}
	state := t.buffer(mapped.Value(&op.State{Picked: 1, Position: 41, Token: 7}))
	return []op.Op{head, op.Pick{
		Candidates: head.Candidates, HistorySize: 3, Batch: 1,
		State:   state.expect("state", widen[int32], widen[int32](mapped.Value(&after)), exact),
		History: t.integers(7, 0, 0).expect("history", widen[int32], []float64{7, float64(winner), 0}, exact),
	}}
}

func copyWords(count int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		src, values := t.floats(count, 1)
		return []op.Op{op.Copy{Dst: t.output("out", values, exact), Src: src.Span}}
	}
}

// sweep shows that the probe reads what it is timed for.
func sweep(marked int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		src := make([]byte, 3*op.SweepUnit)
		src[marked] = 1
		return []op.Op{op.Sweep{Src: t.buffer(src).Span, Sink: t.integers(0).expect("sink", widen[int32], []float64{1}, exact)}}
	}
}

// seedWeights has the machine make weights as it does when it loads a model, and copies them out to be judged.
func seedWeights(rows, width int) func(*trial) []op.Op {
	return func(t *trial) []op.Op {
		seed := &models.Seed{Key: t.random.Uint64(), Step: 0x1.3p-14}
		spans, err := t.machine.Load([]*models.Tensor{{Shape: []int{rows, width}, Seed: seed}})
		t.check(err)
		if err != nil {
			return nil
		}
		want := make([]float64, rows*width)
		for i := range want {
			n := int16(splitmix.At(seed.Key, uint64(i/4)) >> (16 * (i % 4)))
			fraction, exponent := math.Frexp((float64(n) + 0.5) * float64(seed.Step)) // exact, since the step has few bits
			want[i] = math.Ldexp(math.RoundToEven(fraction*256), exponent-8)
		}
		out := t.buffer(nans(len(want)*bf16.Size)).expect("weights", widen16(bf16.Float), want, exact)
		return []op.Op{op.Copy{Dst: out, Src: spans[0]}}
	}
}
