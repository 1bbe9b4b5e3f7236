package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// codeTypes follow the decoders in package quant.
var codeTypes = []codeType{
	{"Q80", quant.Q8_0, true, scaled(func(b block) reg.VecVirtual { return b.bytes(2) })},
	{"Q40", quant.Q4_0, false, scaled(func(b block) reg.VecVirtual { return apply(asm.VPSUBB, repeatedByte(8), b.nibbles(2)) })},
	{"Q41", quant.Q4_1, false, raised(func(b block) reg.VecVirtual { return b.nibbles(4) })},
	{"Q50", quant.Q5_0, false, scaled(func(b block) reg.VecVirtual { // without its fifth bit, a code less 16 is negative
		return apply(asm.VPOR, b.nibbles(6), apply(asm.VPANDN, repeatedByte(0xf0), b.bits(2)))
	})},
	{"Q51", quant.Q5_1, false, raised(func(b block) reg.VecVirtual {
		return apply(asm.VPOR, b.nibbles(8), apply(asm.VPAND, repeatedByte(16), b.bits(4)))
	})},
	{"IQ4NL", quant.IQ4_NL, true, scaled(func(b block) reg.VecVirtual { return levels(b.nibbles(2)) })},
	{"Q4K", quant.Q4_K, false, pairedParts(func(b block, part int) reg.VecVirtual { return b.field(16+part/2*32, part%2*4, 0, 15) })},
	{"Q5K", quant.Q5_K, false, pairedParts(func(b block, part int) reg.VecVirtual {
		return apply(asm.VPOR, b.field(48+part/2*32, part%2*4, 0, 15), b.field(16, part, 4, 1))
	})},
	{"Q6K", quant.Q6_K, false, openQ6K},
	{"IQ4XS", quant.IQ4_XS, true, openIQ4XS},
	{"IQ3S", quant.IQ3_S, false, openIQ3S},
}

// A block is the address of one, and of the table of half-precision numbers.
type block struct{ start, halves reg.Register }

func (b block) bytes(offset int) reg.VecVirtual { return apply(asm.VMOVDQU, at(b.start, offset)) }

func (b block) word(offset int) reg.VecVirtual { return apply(asm.VPBROADCASTD, at(b.start, offset)) }

func (b block) half(offset int) reg.VecVirtual {
	bits := asm.GP64()
	asm.MOVWQZX(at(b.start, offset), bits)
	return apply(asm.VBROADCASTSS, operand.Mem{Base: b.halves, Index: bits, Scale: 4})
}

// nibbles returns the low halves of sixteen bytes, and then the high ones.
func (b block) nibbles(offset int) reg.VecVirtual {
	twice := apply(asm.VBROADCASTI128, at(b.start, offset))
	return apply(asm.VPAND, repeatedByte(15), apply(asm.VPSRLVD, words(0, 0, 0, 0, 4, 4, 4, 4), twice))
}

// bits returns a byte for each of 32 bits, which is all ones if that is set.
func (b block) bits(offset int) reg.VecVirtual {
	const each = 0x01010101
	spread := apply(asm.VPSHUFB, words(0, 0, each, each, 2*each, 2*each, 3*each, 3*each), b.word(offset))
	own := words(0x08040201, 0x80402010, 0x08040201, 0x80402010, 0x08040201, 0x80402010, 0x08040201, 0x80402010)
	return apply(asm.VPCMPEQB, own, apply(asm.VPAND, own, spread))
}

// field moves the bits that mask selects, in each of 32 bytes, from one place to another.
func (b block) field(offset, from, to int, mask byte) reg.VecVirtual {
	v := b.bytes(offset)
	if from > to {
		v = apply(asm.VPSRLW, operand.U8(from-to), v)
	} else if from < to {
		v = apply(asm.VPSLLW, operand.U8(to-from), v)
	}
	return apply(asm.VPAND, repeatedByte(mask<<to), v)
}

// spaced returns eight fields of a word, which lie step bits apart from bit first.
func spaced(word reg.VecVirtual, first, step, mask uint32) reg.VecVirtual {
	shifts := make([]uint32, lanes)
	for i := range shifts {
		shifts[i] = first + uint32(i)*step
	}
	return apply(asm.VPAND, repeated(mask), apply(asm.VPSRLVD, words(shifts...), word))
}

func levels(codes reg.VecVirtual) reg.VecVirtual {
	table := words(mapped.As[uint32](mapped.Bytes(quant.Levels[:]))...)
	return apply(asm.VPSHUFB, codes, apply(asm.VBROADCASTI128, table))
}

// times multiplies eight integers by a factor, and returns what gives all lanes one of the products.
func times(integers, factor reg.VecVirtual) func(i int) reg.VecVirtual {
	kept := asm.AllocLocal(4 * lanes)
	asm.VMOVUPS(apply(asm.VMULPS, factor, apply(asm.VCVTDQ2PS, integers)), kept)
	return func(i int) reg.VecVirtual { return apply(asm.VBROADCASTSS, kept.Offset(4*i)) }
}

// scaled opens a block of one part, which begins with its scale.
func scaled(codes func(block) reg.VecVirtual) func(block) func(int) decoded {
	return func(b block) func(int) decoded {
		return func(int) decoded { return decoded{codes: codes(b), scale: b.half(0)} }
	}
}

// raised is like scaled, where the least value follows the scale.
func raised(codes func(block) reg.VecVirtual) func(block) func(int) decoded {
	return func(b block) func(int) decoded {
		return func(int) decoded { return decoded{codes(b), b.half(0), apply(asm.VXORPS, repeated(1<<31), b.half(2))} }
	}
}

// pairedParts opens a block of Q4_K or Q5_K.
func pairedParts(codes func(b block, part int) reg.VecVirtual) func(block) func(int) decoded {
	return func(b block) func(int) decoded {
		// The first four factors are the low six bits of four bytes. The rest have their top two bits, and a nibble each.
		factors := func(offset int, nibble uint32) reg.VecVirtual {
			own := apply(asm.VPSRLVD, words(0, 8, 16, 24, 2, 10, 18, 26), b.word(offset))
			rest := apply(asm.VPSRLVD, words(32, 32, 32, 32, nibble, 8+nibble, 16+nibble, 24+nibble), b.word(12))
			return apply(asm.VPOR, apply(asm.VPAND, words(63, 63, 63, 63, 48, 48, 48, 48), own), apply(asm.VPAND, repeated(15), rest))
		}
		scale, offset := times(factors(4, 0), b.half(0)), times(factors(8, 4), b.half(2))
		return func(part int) decoded { return decoded{codes(b, part), scale(part), offset(part)} }
	}
}

func openQ6K(b block) func(int) decoded {
	factor := b.half(208)
	scales := []func(int) reg.VecVirtual{
		times(apply(asm.VPMOVSXBD, at(b.start, 192)), factor), times(apply(asm.VPMOVSXBD, at(b.start, 200)), factor),
	}
	return func(part int) decoded {
		codes := apply(asm.VPOR, b.field(part/4*64+part%2*32, part%4/2*4, 0, 15), b.field(128+part/4*32, part%4*2, 4, 3))
		scale := apply(asm.VBLENDPS, operand.U8(0xf0), scales[part/4](part%4*2+1), scales[part/4](part%4*2))
		return decoded{codes: apply(asm.VPSUBB, repeatedByte(32), codes), scale: scale}
	}
}

func openIQ4XS(b block) func(int) decoded {
	factors := apply(asm.VPOR, spaced(b.word(4), 0, 4, 15), spaced(b.word(0), 12, 2, 48))
	scale := times(apply(asm.VPSUBD, repeated(32), factors), b.half(0))
	return func(part int) decoded { return decoded{codes: levels(b.nibbles(8 + 16*part)), scale: scale(part)} }
}

func openIQ3S(b block) func(int) decoded {
	scale := times(apply(asm.VPOR, repeated(1), apply(asm.VPSLLD, operand.U8(1), spaced(b.word(106), 0, 4, 15))), b.half(0))
	grid := asm.GP64()
	asm.LEAQ(words(mapped.As[uint32](mapped.Bytes(quant.Grid[:]))...), grid)
	return func(part int) decoded {
		ninths := spaced(b.word(65+part), 0, 1, 256) // the part's byte of them is the word's second
		indexes := apply(asm.VPOR, ninths, apply(asm.VPMOVZXBD, at(b.start, 2+8*part)))
		magnitudes, all := zeroed(1)[0], apply(asm.VPCMPEQD, indexes, indexes)
		asm.VPGATHERDD(all, operand.Mem{Base: grid, Index: indexes, Scale: 4}, magnitudes)
		// A magnitude is odd, so flipping all its other bits negates it.
		codes := apply(asm.VPXOR, magnitudes, apply(asm.VPAND, repeatedByte(0xfe), b.bits(74+4*part)))
		return decoded{codes: codes, scale: scale(part)}
	}
}
