// Package quant is the one table of weight types: how each is stored, and what values that stands for.
//
// A row of weights is a run of blocks, each of which holds a fixed number of values in a fixed number of bytes.
package quant

import (
	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// A Type is one way to store weights.
type Type uint8

// The weight types. BF16 is the zero Type.
const (
	BF16 Type = iota
)

// A format is a row of the table.
type format struct {
	name          string
	values, bytes int // in a block
	decode        func(dst []float32, blocks []byte)
}

var formats = [...]format{
	BF16: {"BF16", 1, bf16.Size, decodeBF16},
}

// All lists the types.
func All() []Type {
	all := make([]Type, len(formats))
	for i := range all {
		all[i] = Type(i)
	}
	return all
}

// String returns the name that GGUF gives the type.
func (t Type) String() string { return formats[t].name }

// Block returns the number of values in a block, of which a row's width must be a multiple.
func (t Type) Block() int { return formats[t].values }

// Size returns the bytes that a whole number of blocks' values take.
func (t Type) Size(values int) int { return values / formats[t].values * formats[t].bytes }

// Decode fills dst, a whole number of blocks, with the values at the start of src.
func (t Type) Decode(dst []float32, src []byte) { formats[t].decode(dst, src[:t.Size(len(dst))]) }

func decodeBF16(dst []float32, src []byte) {
	for i, bits := range mapped.As[uint16](src) {
		dst[i] = bf16.Float(bits)
	}
}
