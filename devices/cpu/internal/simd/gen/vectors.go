package main

import (
	"fmt"
	"math"
	"slices"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// apply emits an instruction whose result goes to a new register, so that vector code can read as expressions.
func apply(instruction any, operands ...operand.Op) reg.VecVirtual {
	result := asm.YMM()
	operands = append(operands, result)
	switch emit := instruction.(type) {
	case func(...operand.Op):
		emit(operands...)
	case func(a, b operand.Op):
		emit(operands[0], operands[1])
	case func(a, b, c operand.Op):
		emit(operands[0], operands[1], operands[2])
	default:
		instruction.(func(a, b, c, d operand.Op))(operands[0], operands[1], operands[2], operands[3])
	}
	return result
}

var constants = map[string]operand.Mem{}

// words returns a constant, which is defined when it is first used.
func words(values ...uint32) operand.Mem {
	key := fmt.Sprint(values)
	if _, defined := constants[key]; !defined {
		constants[key] = asm.GLOBL(fmt.Sprintf("constant%d", len(constants)), asm.RODATA|asm.NOPTR)
		for i, value := range values {
			asm.DATA(4*i, operand.U32(value))
		}
	}
	return constants[key]
}

func repeated(word uint32) operand.Mem { return words(slices.Repeat([]uint32{word}, lanes)...) }

func repeatedByte(value byte) operand.Mem { return repeated(uint32(value) * 0x01010101) }

func repeatedFloat(value float32) operand.Mem { return repeated(math.Float32bits(value)) }
