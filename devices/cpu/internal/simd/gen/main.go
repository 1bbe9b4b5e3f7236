// Command gen writes the AVX2 and FMA kernels of package simd.
package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	lanes         = 8 // float32 values in a vector
	prefetchAhead = 1024
)

func main() {
	widen := widenMask()
	dotBF16Rows(widen)
	dotBF16Tile(widen)
	dotBF16Wide(widen)
	dotFloatRows()
	weighRows()
	exponentials()
	unionOfStreams()
	roundRuns()
	widenHalves()
	correctRows()
	for _, t := range codeTypes {
		dotCodes(t, "streams", 4, 1)
		dotCodes(t, "inputs", 1, 4)
	}

	asm.TEXT("pause", asm.NOSPLIT, "func()")
	asm.PAUSE()
	asm.RET()
	asm.Generate()
}

// widenMask is a byte shuffle that turns eight BF16 values, present in both halves of a vector, into float32.
func widenMask() operand.Mem {
	mask := asm.GLOBL("widen", asm.RODATA|asm.NOPTR)
	for i := range uint32(lanes) {
		asm.DATA(int(4*i), operand.U32((2*i+1)<<24|(2*i)<<16|0x8080))
	}
	return mask
}

// dotBF16Rows walks four streams of count rows each, with strides in bytes. It keeps one
// accumulator for each row, as dotBF16Tile does, so that both give the same bits.
func dotBF16Rows(widen operand.Mem) {
	begin("dotBF16Rows", "func(out *float32, outStride int, rows *byte, stride int, count int, x *float32, width int)")
	outs, rows, count, mask := strided("out", "outStride", 4), strided("rows", "stride", 4), parameter("count"), asm.YMM()
	asm.VMOVDQU(widen, mask)
	loop("row", count, 1, func() {
		x, width, sums := parameter("x"), parameter("width"), zeroed(4)
		multiply := func(vectors int) {
			for v := range vectors {
				input := asm.YMM()
				asm.VMOVUPS(at(x, 4*lanes*v), input)
				for r, row := range rows {
					asm.VFMADD231PS(loadBF16(at(row, 2*lanes*v), mask), input, sums[r])
				}
			}
			advance(2*lanes*vectors, rows...)
			advance(4*lanes*vectors, x)
		}
		loop("line", width, 4*lanes, func() { // one cache line of each row
			for _, row := range rows {
				asm.PREFETCHT0(at(row, prefetchAhead))
			}
			multiply(4)
		})
		loop("rest", width, lanes, func() { multiply(1) })
		totals := laneSums(sums)
		for r, out := range outs {
			asm.VEXTRACTPS(operand.U8(r), totals, at(out, 0))
		}
		advance(4, outs...)
	})
	end()
}

// dotBF16Tile multiplies three rows by four inputs, which takes all sixteen registers.
func dotBF16Tile(widen operand.Mem) {
	begin("dotBF16Tile", "func(out *[3][4]float32, rows *byte, stride int, x *float32, xStride int, width int)")
	rows, inputs, width := strided("rows", "stride", 3), strided("x", "xStride", 4), parameter("width")
	sums := [][]reg.VecVirtual{zeroed(4), zeroed(4), zeroed(4)}
	done := asm.GP64()
	asm.XORQ(done, done)
	loop("column", width, lanes, func() {
		weights := make([]reg.VecVirtual, len(rows))
		for r, row := range rows {
			weights[r] = loadBF16(operand.Mem{Base: row, Index: done, Scale: 2}, widen)
		}
		for i, x := range inputs {
			input := asm.YMM()
			asm.VMOVUPS(operand.Mem{Base: x, Index: done, Scale: 4}, input)
			for r := range rows {
				asm.VFMADD231PS(weights[r], input, sums[r][i])
			}
		}
		advance(lanes, done)
	})
	out := parameter("out")
	for r := range rows {
		asm.VMOVUPS(laneSums(sums[r]), at(out, 16*r))
	}
	end()
}

func dotFloatRows() {
	begin("dotFloatRows", "func(out *[4]float32, rows *float32, stride int, x *float32, width int)")
	rows, x, width := strided("rows", "stride", 4), parameter("x"), parameter("width")
	sums := zeroed(4)
	loop("column", width, lanes, func() {
		input := asm.YMM()
		asm.VMOVUPS(at(x, 0), input)
		for r, row := range rows {
			asm.VFMADD231PS(at(row, 0), input, sums[r])
		}
		advance(4*lanes, append(rows, x)...)
	})
	asm.VMOVUPS(laneSums(sums), at(parameter("out"), 0))
	end()
}

func weighRows() {
	begin("weighRows", "func(out *[64]float32, rows *float32, stride int, weights *float32, count int)")
	row, stride, weights, count := parameter("rows"), parameter("stride"), parameter("weights"), parameter("count")
	sums := zeroed(8)
	loop("row", count, 1, func() {
		weight := asm.YMM()
		asm.VBROADCASTSS(at(weights, 0), weight)
		for v, sum := range sums {
			asm.VFMADD231PS(at(row, 4*lanes*v), weight, sum)
		}
		asm.ADDQ(stride, row)
		advance(4, weights)
	})
	out := parameter("out")
	for v, sum := range sums {
		asm.VMOVUPS(sum, at(out, 4*lanes*v))
	}
	end()
}

// exponentials splits x into n·ln 2 + r, takes e^r from its Taylor series, and multiplies by 2^n.
func exponentials() {
	begin("exponentials", "func(values *float32, count int)")
	values, count := parameter("values"), parameter("count")
	broadcast := func(value float64) reg.VecVirtual {
		bits, vector := asm.GP32(), asm.YMM()
		asm.MOVL(operand.U32(math.Float32bits(float32(value))), bits)
		asm.VMOVD(bits, vector.AsX())
		asm.VPBROADCASTD(vector.AsX(), vector)
		return vector
	}
	const ln2High = 0.693359375 // few enough bits that n times it is exact
	lowest, highest, log2e := broadcast(-87), broadcast(88), broadcast(math.Log2E)
	high, low, one := broadcast(ln2High), broadcast(math.Ln2-ln2High), broadcast(1)
	var series []reg.VecVirtual
	for _, factorial := range []float64{5040, 720, 120, 24, 6, 2} {
		series = append(series, broadcast(1/factorial))
	}
	loop("vector", count, lanes, func() {
		r, n, power := asm.YMM(), asm.YMM(), asm.YMM()
		asm.VMAXPS(at(values, 0), lowest, r) // in this operand order, NaN passes through both
		asm.VMINPS(r, highest, r)
		asm.VMULPS(r, log2e, n)
		asm.VROUNDPS(operand.U8(8), n, n)
		asm.VFNMADD231PS(n, high, r)
		asm.VFNMADD231PS(n, low, r)
		asm.VMOVAPS(series[0], power)
		for _, coefficient := range append(series[1:], one, one) {
			asm.VFMADD213PS(coefficient, r, power)
		}
		asm.VCVTPS2DQ(n, n)
		asm.VPSLLD(operand.U8(23), n, n)
		asm.VPADDD(one, n, n)
		asm.VMULPS(n, power, power)
		asm.VMOVUPS(power, at(values, 0))
		advance(4*lanes, values)
	})
	end()
}

// unionOfStreams reads memory in the pattern of dotBF16Rows, with next to no arithmetic.
func unionOfStreams() {
	begin("unionOfStreams", "func(out *[8]uint32, streams *byte, stride int, size int)")
	streams, size, union := strided("streams", "stride", 4), parameter("size"), zeroed(4)
	loop("line", size, 64, func() {
		for i, stream := range streams {
			asm.PREFETCHT0(at(stream, prefetchAhead))
			asm.VPOR(at(stream, 0), union[i], union[i])
			asm.VPOR(at(stream, 32), union[i], union[i])
		}
		advance(64, streams...)
	})
	for _, other := range union[1:] {
		asm.VPOR(other, union[0], union[0])
	}
	asm.VMOVDQU(union[0], at(parameter("out"), 0))
	end()
}
