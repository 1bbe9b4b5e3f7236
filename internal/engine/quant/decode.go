package quant

import (
	"encoding/binary"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/sys/mapped"
)

func decodeBF16(dst []float32, src []byte) {
	for i, bits := range mapped.As[uint16](src) {
		dst[i] = bf16.Float(bits)
	}
}

func decodeF16(dst []float32, src []byte) {
	for i, bits := range mapped.As[uint16](src) {
		dst[i] = bf16.FromHalf(bits)
	}
}

func decodeF32(dst []float32, src []byte) { copy(mapped.Bytes(dst), src) }

func half(data []byte) float32 { return bf16.FromHalf(binary.LittleEndian.Uint16(data)) }

// nibble returns code i of 32, of which the first sixteen are the low halves of the bytes.
func nibble(codes []byte, i int) int { return int(codes[i%16] >> (i / 16 * 4) & 15) }

// bit returns bit i of a little-endian number.
func bit(bits []byte, i int) int { return int(bits[i/8] >> (i % 8) & 1) }

func decodeQ80(dst []float32, block []byte) {
	scale := half(block)
	for i, code := range block[2:] {
		dst[i] = scale * float32(int8(code))
	}
}

func decodeQ40(dst []float32, block []byte) {
	scale := half(block)
	for i := range dst {
		dst[i] = scale * float32(nibble(block[2:], i)-8)
	}
}

func decodeQ41(dst []float32, block []byte) {
	scale, least := half(block), half(block[2:])
	for i := range dst {
		dst[i] = scale*float32(nibble(block[4:], i)) + least
	}
}

func decodeQ50(dst []float32, block []byte) {
	scale := half(block)
	for i := range dst {
		dst[i] = scale * float32(nibble(block[6:], i)+16*bit(block[2:], i)-16)
	}
}

func decodeQ51(dst []float32, block []byte) {
	scale, least := half(block), half(block[2:])
	for i := range dst {
		dst[i] = scale*float32(nibble(block[8:], i)+16*bit(block[4:], i)) + least
	}
}

func decodeIQ4NL(dst []float32, block []byte) {
	scale := half(block)
	for i := range dst {
		dst[i] = scale * float32(Levels[nibble(block[2:], i)])
	}
}

// The types below have blocks of 256 values, in eight parts of 32.

// scaleAndOffset reads a part's two 6-bit factors from the first 16 bytes of a Q4_K or Q5_K block.
func scaleAndOffset(block []byte, part int) (scale, offset float32) {
	packed := block[4:16]
	s, o := packed[part%4]&63, packed[4+part%4]&63
	if part >= 4 {
		s = packed[4+part]&15 | packed[part-4]>>6<<4
		o = packed[4+part]>>4 | packed[part]>>6<<4
	}
	return half(block) * float32(s), half(block[2:]) * float32(o)
}

func decodeQ4K(dst []float32, block []byte) {
	for part := range 8 {
		scale, offset := scaleAndOffset(block, part)
		for i, codes := range block[16+part/2*32:][:32] {
			dst[32*part+i] = scale*float32(codes>>(part%2*4)&15) - offset
		}
	}
}

func decodeQ5K(dst []float32, block []byte) {
	for part := range 8 {
		scale, offset := scaleAndOffset(block, part)
		for i, codes := range block[48+part/2*32:][:32] {
			dst[32*part+i] = scale*float32(codes>>(part%2*4)&15|block[16+i]>>part&1<<4) - offset
		}
	}
}

func decodeQ6K(dst []float32, block []byte) {
	scale := half(block[208:])
	for part := range 8 {
		low, high := block[part/4*64+part%2*32:], block[128+part/4*32:]
		for i := range 32 {
			code := low[i]>>(part%4/2*4)&15 | high[i]>>(part%4*2)&3<<4
			dst[32*part+i] = scale * float32(int8(block[192+2*part+i/16])) * float32(int(code)-32)
		}
	}
}

func decodeIQ4XS(dst []float32, block []byte) {
	for part := range 8 {
		factor := block[4+part/2]>>(part%2*4)&15 | block[2+part/4]>>(part%4*2)&3<<4
		scale := half(block) * float32(int(factor)-32)
		for i := range 32 {
			dst[32*part+i] = scale * float32(Levels[nibble(block[8+16*part:], i)])
		}
	}
}

func decodeIQ3S(dst []float32, block []byte) {
	codes, ninthBits, signs, factors := block[2:], block[66:], block[74:], block[106:]
	for part := range 8 {
		scale := half(block) * float32(1+2*(factors[part/2]>>(part%2*4)&15))
		for i := 32 * part; i < 32*(part+1); i++ {
			magnitude := Grid[int(codes[i/4])+256*bit(ninthBits, i/4)][i%4]
			dst[i] = scale * float32(int(magnitude)*(1-2*bit(signs, i)))
		}
	}
}
