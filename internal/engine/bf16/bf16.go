// Package bf16 converts between float32 and the 16-bit formats. Values in memory are little-endian.
package bf16

import (
	"encoding/binary"
	"math"
)

// Size is the number of bytes in one value.
const Size = 2

// Bits rounds value to the nearest bfloat16, ties to even.
func Bits(value float32) uint16 {
	bits := math.Float32bits(value)
	if math.IsNaN(float64(value)) {
		return uint16(bits>>16) | 0x40 // rounding could carry a NaN into infinity
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float widens a bfloat16, which is exact.
func Float(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// Round returns the bfloat16 nearest to value.
func Round(value float32) float32 { return Float(Bits(value)) }

// At reads value number index from data.
func At(data []byte, index int) float32 {
	return Float(binary.LittleEndian.Uint16(data[Size*index:]))
}

// Put rounds value and stores it as value number index of data.
func Put(data []byte, index int, value float32) {
	binary.LittleEndian.PutUint16(data[Size*index:], Bits(value))
}

// FromHalf widens an IEEE 754 half-precision number, which is exact.
func FromHalf(bits uint16) float32 {
	sign, magnitude := uint32(bits&0x8000)<<16, uint32(bits&0x7fff)<<13
	if bits&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0x7f800000 | magnitude)
	}
	// Multiplying moves the exponent's bias from 15 to 127, and normalises subnormal numbers on the way.
	return math.Float32frombits(sign|magnitude) * 0x1p112
}
