// Package quant is the one table of weight types: how each is stored, and what values that stands for.
//
// A row of weights is a run of blocks, each of which holds a fixed number of values in a fixed number of bytes. A
// quantised block has a small integer code for each value, and the scales that turn codes into values.
package quant

import (
	"slices"
	"strings"
)

// A Type is one way to store weights.
type Type uint8

// The weight types, under GGUF's names. BF16 is the zero Type.
//
//nolint:revive // everyone knows them with their underscores
const (
	BF16 Type = iota
	F16
	F32
	Q8_0
	Q4_0
	Q4_1
	Q5_0
	Q5_1
	Q4_K
	Q5_K
	Q6_K
	IQ4_NL
	IQ4_XS
	IQ3_S
)

// A format is a row of the table.
type format struct {
	name          string
	values, bytes int   // in a block
	fields        []int // the sizes of a block's parts, in order; each is a power of two
	decode        func(dst []float32, blocks []byte)
}

var formats = [...]format{
	BF16:   {"BF16", 1, 2, nil, decodeBF16},
	F16:    {"F16", 1, 2, nil, decodeF16},
	F32:    {"F32", 1, 4, nil, decodeF32},
	Q8_0:   blocksOf("Q8_0", 32, decodeQ80, 2, 32),
	Q4_0:   blocksOf("Q4_0", 32, decodeQ40, 2, 16),
	Q4_1:   blocksOf("Q4_1", 32, decodeQ41, 4, 16),
	Q5_0:   blocksOf("Q5_0", 32, decodeQ50, 2, 4, 16),
	Q5_1:   blocksOf("Q5_1", 32, decodeQ51, 4, 4, 16),
	Q4_K:   blocksOf("Q4_K", 256, decodeQ4K, 16, 128),
	Q5_K:   blocksOf("Q5_K", 256, decodeQ5K, 16, 32, 128),
	Q6_K:   blocksOf("Q6_K", 256, decodeQ6K, 128, 64, 16, 2),
	IQ4_NL: blocksOf("IQ4_NL", 32, decodeIQ4NL, 2, 16),
	IQ4_XS: blocksOf("IQ4_XS", 256, decodeIQ4XS, 8, 128),
	IQ3_S:  blocksOf("IQ3_S", 256, decodeIQ3S, 2, 64, 8, 32, 4),
}

func blocksOf(name string, values int, decodeBlock func(dst []float32, block []byte), fields ...int) format {
	bytes := 0
	for _, size := range fields {
		bytes += size
	}
	return format{name, values, bytes, fields, func(dst []float32, blocks []byte) {
		for ; len(dst) > 0; dst, blocks = dst[values:], blocks[bytes:] {
			decodeBlock(dst[:values], blocks[:bytes])
		}
	}}
}

// All lists the types.
func All() []Type {
	all := make([]Type, len(formats))
	for i := range all {
		all[i] = Type(i)
	}
	return all
}

// Named returns the type that GGUF or safetensors calls name.
func Named(name string) (Type, bool) {
	at := slices.IndexFunc(formats[:], func(f format) bool { return f.name == name })
	return Type(max(at, 0)), at >= 0
}

// Names lists the types, for a message.
func Names() string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.name
	}
	return strings.Join(names, ", ")
}

// String returns the name that GGUF gives the type.
func (t Type) String() string { return formats[t].name }

// Block returns the number of values in a block, of which a row's width must be a multiple.
func (t Type) Block() int { return formats[t].values }

// Fields returns the sizes of a block's parts, in order.
func (t Type) Fields() []int {
	if !t.Quantised() {
		return []int{formats[t].bytes}
	}
	return slices.Clone(formats[t].fields)
}

// Quantised reports whether the type holds codes, not floating-point numbers.
func (t Type) Quantised() bool { return t.Block() > 1 }

// Size returns the bytes that a whole number of blocks' values take.
func (t Type) Size(values int) int { return values / formats[t].values * formats[t].bytes }

// Decode fills dst, a whole number of blocks, with the values at the start of src.
func (t Type) Decode(dst []float32, src []byte) { formats[t].decode(dst, src[:t.Size(len(dst))]) }
