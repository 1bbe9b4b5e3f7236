package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// dotBF16Wide multiplies six rows by eight inputs with AVX-512. Each half of a vector has one row, and adds exactly as
// dotBF16Rows does, so that both give the same bits. Sums come out by pair of rows, half of the inputs, row and input.
func dotBF16Wide(widen operand.Mem) {
	const pairs, inputs = 3, 8
	begin("dotBF16Wide", "func(out *[3][2][2][4]float32, rows *byte, stride int, x *float32, xStride int, width int)")
	rows, x, width := spacingOf("rows", "stride", 2*pairs), spacingOf("x", "xStride", inputs), parameter("width")
	mask, upper, bits := asm.ZMM(), asm.K(), asm.GP32()
	asm.VBROADCASTI32X8(widen, mask)
	asm.MOVL(operand.U32(0xff00), bits)
	asm.KMOVW(bits, upper)
	var sums [pairs][inputs]reg.VecVirtual
	for p := range sums {
		for i := range sums[p] {
			sums[p][i] = asm.ZMM()
			asm.VPXORD(sums[p][i], sums[p][i], sums[p][i])
		}
	}
	multiply := func(vectors int) {
		for v := range vectors {
			var weights [pairs]reg.VecVirtual
			for p := range weights {
				weights[p] = asm.ZMM()
				asm.VBROADCASTI32X4(rows.at(2*p, 2*lanes*v), weights[p])
				asm.VBROADCASTI32X4(rows.at(2*p+1, 2*lanes*v), upper, weights[p])
				asm.VPSHUFB(mask, weights[p], weights[p])
			}
			for i := range inputs {
				input := asm.ZMM()
				asm.VBROADCASTF32X8(x.at(i, 4*lanes*v), input)
				for p := range weights {
					asm.VFMADD231PS(weights[p], input, sums[p][i])
				}
			}
		}
		advance(2*lanes*vectors, rows.bases...)
		advance(4*lanes*vectors, x.bases...)
	}
	loop("line", width, 4*lanes, func() { // one cache line of each row
		for r := range 2 * pairs {
			asm.PREFETCHT0(rows.at(r, prefetchAhead))
		}
		multiply(4)
	})
	loop("rest", width, lanes, func() { multiply(1) })

	out := parameter("out")
	for p, s := range sums {
		neighbours := func(a, b reg.VecVirtual) reg.VecVirtual { return addEvenToOdd(asm.VSHUFPS, a, b) }
		first := neighbours(neighbours(s[0], s[1]), neighbours(s[2], s[3]))
		second := neighbours(neighbours(s[4], s[5]), neighbours(s[6], s[7]))
		asm.VMOVUPS(addEvenToOdd(asm.VSHUFF32X4, first, second), at(out, 64*p))
	}
	end()
}

// addEvenToOdd is VHADDPS, which AVX-512 lacks, on whatever the shuffle moves. It overwrites a.
func addEvenToOdd(shuffle func(...operand.Op), a, b reg.VecVirtual) reg.VecVirtual {
	even := asm.ZMM()
	shuffle(operand.U8(0x88), b, a, even)
	shuffle(operand.U8(0xdd), b, a, a)
	asm.VADDPS(even, a, a)
	return a
}

// A spacing reaches evenly spaced rows with a register for every third, as there are too few for each to have one.
type spacing struct {
	bases  []reg.Register
	stride reg.Register
}

func spacingOf(first, stride string, count int) spacing {
	s := spacing{[]reg.Register{parameter(first)}, parameter(stride)}
	for 3*len(s.bases) < count {
		next := asm.GP64()
		asm.LEAQ(s.at(3*len(s.bases)-1, 0), next)
		asm.ADDQ(s.stride, next)
		s.bases = append(s.bases, next)
	}
	return s
}

func (s spacing) at(row, offset int) operand.Mem {
	if row%3 == 0 {
		return at(s.bases[row/3], offset)
	}
	return operand.Mem{Base: s.bases[row/3], Index: s.stride, Scale: uint8(row % 3), Disp: offset}
}
