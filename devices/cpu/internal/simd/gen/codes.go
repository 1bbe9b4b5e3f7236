package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/capbench/capbench/internal/engine/quant"
)

// The layout of simd.Rounded.
const (
	runValues  = 32
	oddAt      = 32
	scaleAt    = 64
	by256At    = 68
	sumAt      = 72
	roundedEnd = 80
)

// A decoded part is 32 weights: each is its code, a signed byte, times its lane's scale, less the offset if there is one.
type decoded struct{ codes, scale, offset reg.VecVirtual }

// A codeType emits the instructions for one quantised type.
type codeType struct {
	name string
	kind quant.Type
	wide bool // its codes take all eight bits
	// open does what the parts of a block share, and returns what decodes each.
	open func(b block) func(part int) decoded
}

// dotCodes makes a simd.codeKernel for so many streams of rows and so many inputs.
func dotCodes(t codeType, name string, streams, inputs int) {
	begin(name+t.name, "func(out *float32, outStride int, rows *byte, x *byte, stride int, count int, blocks int, halves *[1 << 16]float32)")
	rows, table := strided("rows", "stride", streams), parameter("halves")
	// General registers are too few to keep these.
	count, firstOut := asm.AllocLocal(8), asm.AllocLocal(8)
	asm.MOVQ(parameter("count"), count)
	asm.MOVQ(parameter("out"), firstOut)
	blockBytes, parts := t.kind.Size(t.kind.Block()), t.kind.Block()/runValues

	asm.Label("row")
	xs, blocks, sums := strided("x", "stride", inputs), parameter("blocks"), zeroed(streams*inputs)
	loop("block", blocks, 1, func() {
		for r, row := range rows {
			for line := 0; line < blockBytes && streams > 1; line += 64 {
				asm.PREFETCHT0(at(row, prefetchAhead+line))
			}
			decode := t.open(block{row, table})
			for part := range parts {
				addProducts(sums[r*inputs:][:inputs], decode(part), t.wide, xs, part*roundedEnd)
			}
		}
		advance(blockBytes, rows...)
		advance(parts*roundedEnd, xs...)
	})
	totals, out, stride := laneSums(sums), asm.GP64(), parameter("outStride")
	asm.MOVQ(firstOut, out)
	for i := range sums {
		asm.VEXTRACTPS(operand.U8(i), totals, at(out, 0))
		asm.ADDQ(stride, out)
	}
	asm.ADDQ(operand.U8(4), firstOut)
	asm.DECQ(count)
	asm.JNZ(operand.LabelRef("row"))
	end()
}

// addProducts multiplies one part by the run at the given place in each input.
func addProducts(sums []reg.VecVirtual, d decoded, wide bool, xs []reg.Register, run int) {
	even, odd, scalePlace := apply(asm.VPSLLW, operand.U8(8), d.codes), d.codes, by256At
	if wide { // 256 times its codes could overflow the sums
		even, odd, scalePlace = apply(asm.VPSRAW, operand.U8(8), even), apply(asm.VPSRAW, operand.U8(8), odd), scaleAt
	} else {
		odd = apply(asm.VPAND, repeated(0xff00ff00), odd)
	}
	for i, x := range xs {
		dots := apply(asm.VPADDD, apply(asm.VPMADDWD, at(x, run), even), apply(asm.VPMADDWD, at(x, run+oddAt), odd))
		asm.VFMADD231PS(apply(asm.VCVTDQ2PS, dots), apply(asm.VMULPS, apply(asm.VBROADCASTSS, at(x, run+scalePlace)), d.scale), sums[i])
		if d.offset != nil {
			asm.VFNMADD231PS(apply(asm.VBROADCASTSS, at(x, run+sumAt)), d.offset, sums[i])
		}
	}
}

// roundRuns is simd.Portable.Round.
func roundRuns() {
	begin("roundRuns", "func(dst *byte, x *float32, count int)")
	dst, x, count := parameter("dst"), parameter("x"), parameter("count")
	loop("run", count, 1, func() {
		// As integers, magnitudes keep their order, and a NaN is the largest.
		largest := apply(asm.VMOVDQU, repeatedFloat(1e-20))
		var values []reg.VecVirtual
		for i := range runValues / lanes {
			values = append(values, apply(asm.VMOVUPS, at(x, 4*lanes*i)))
			asm.VPMAXSD(apply(asm.VPAND, repeated(math.MaxInt32), values[i]), largest, largest)
		}
		scale := apply(asm.VDIVPS, repeatedFloat(math.MaxInt16), acrossLanes(asm.VPMAXSD, largest))
		inverse := apply(asm.VDIVPS, scale, apply(asm.VMOVDQU, repeatedFloat(1)))
		for i, v := range values {
			values[i] = apply(asm.VCVTPS2DQ, apply(asm.VMULPS, inverse, v))
		}
		sum := apply(asm.VPADDD, apply(asm.VPADDD, values[0], values[1]), apply(asm.VPADDD, values[2], values[3]))
		sum = apply(asm.VMULPS, scale, apply(asm.VCVTDQ2PS, acrossLanes(asm.VPADDD, sum)))
		for place, shuffle := range []operand.U8{0x88, 0xdd} { // the even values, then the odd ones
			packed := apply(asm.VPACKSSDW, apply(asm.VSHUFPS, shuffle, values[3], values[2]), apply(asm.VSHUFPS, shuffle, values[1], values[0]))
			asm.VMOVDQU(apply(asm.VPERMD, packed, apply(asm.VMOVDQU, words(0, 4, 1, 5, 2, 6, 3, 7))), at(dst, place*oddAt))
		}
		asm.VMOVSS(scale.AsX(), at(dst, scaleAt))
		asm.VMOVSS(apply(asm.VMULPS, repeatedFloat(1.0/256), scale).AsX(), at(dst, by256At))
		asm.VMOVSS(apply(asm.VMULPS, repeatedFloat(1.0/lanes), sum).AsX(), at(dst, sumAt))
		advance(roundedEnd, dst)
		advance(4*runValues, x)
	})
	end()
}

// acrossLanes combines all eight lanes, and gives each the result.
func acrossLanes(combine func(...operand.Op), v reg.VecVirtual) reg.VecVirtual {
	other := asm.YMM()
	asm.VPERM2I128(operand.U8(1), v, v, other)
	v = apply(combine, other, v)
	v = apply(combine, apply(asm.VPSHUFD, operand.U8(0x4e), v), v)
	return apply(combine, apply(asm.VPSHUFD, operand.U8(0xb1), v), v)
}

func widenHalves() {
	begin("widenHalves", "func(dst *float32, src *byte, count int)")
	dst, src, count := parameter("dst"), parameter("src"), parameter("count")
	loop("vector", count, lanes, func() {
		asm.PREFETCHT0(at(src, 2*prefetchAhead))
		asm.VMOVUPS(apply(asm.VCVTPH2PS, at(src, 0)), at(dst, 0))
		advance(2*lanes, src)
		advance(4*lanes, dst)
	})
	end()
}

func correctRows() {
	begin("correctRows", "func(rows *float32, decay *float32, key *float32, width int, changes *float32, count int)")
	rows, changes, count := parameter("rows"), parameter("changes"), parameter("count")
	decay := apply(asm.VBROADCASTSS, at(parameter("decay"), 0))
	loop("row", count, 1, func() {
		key, width, change := parameter("key"), parameter("width"), apply(asm.VBROADCASTSS, at(changes, 0))
		loop("column", width, lanes, func() {
			kept := apply(asm.VMULPS, at(rows, 0), decay)
			asm.VFMADD231PS(at(key, 0), change, kept)
			asm.VMOVUPS(kept, at(rows, 0))
			advance(4*lanes, rows, key)
		})
		advance(4, changes)
	})
	end()
}
