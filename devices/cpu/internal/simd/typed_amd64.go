package simd

import (
	"sync"
	"unsafe"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/quant"
)

// A codeKernel walks count rows, with strides in bytes. It takes either four streams of rows and one input, or one
// stream and four inputs, and both give the same bits.
type codeKernel func(out *float32, outStride int, rows *byte, x *byte, stride int, count int, blocks int, halves *[1 << 16]float32)

var codeKernels = map[quant.Type]struct{ streams, inputs codeKernel }{
	quant.Q8_0: {streamsQ80, inputsQ80},
	quant.Q4_0: {streamsQ40, inputsQ40}, quant.Q4_1: {streamsQ41, inputsQ41},
	quant.Q5_0: {streamsQ50, inputsQ50}, quant.Q5_1: {streamsQ51, inputsQ51},
	quant.Q4_K: {streamsQ4K, inputsQ4K}, quant.Q5_K: {streamsQ5K, inputsQ5K}, quant.Q6_K: {streamsQ6K, inputsQ6K},
	quant.IQ4_NL: {streamsIQ4NL, inputsIQ4NL}, quant.IQ4_XS: {streamsIQ4XS, inputsIQ4XS}, quant.IQ3_S: {streamsIQ3S, inputsIQ3S},
}

// halves has every half-precision number. Looking a block's scale up leaves the vector units to its codes.
var halves = sync.OnceValue(func() *[1 << 16]float32 {
	table := new([1 << 16]float32)
	for bits := range table {
		table[bits] = bf16.FromHalf(uint16(bits))
	}
	return table
})

func (avx2) Round(dst []Rounded, x []float32) {
	roundRuns((*byte)(unsafe.Pointer(&dst[0])), &x[:len(dst)*RoundedValues][0], len(dst))
}

func (avx2) MultiplyCodes(out []float32, stride int, kind quant.Type, weights []byte, x []Rounded, width int) {
	kernels, found := codeKernels[kind]
	if !found {
		Portable{}.MultiplyCodes(out, stride, kind, weights, x, width)
		return
	}
	runs, rowSize, blocks := width/RoundedValues, kind.Size(width), width/kind.Block()
	tokens, rows := len(x)/runs, len(weights)/rowSize
	_ = out[(tokens-1)*stride+rows-1]
	input := func(t int) *byte { return (*byte)(unsafe.Pointer(&x[t*runs])) }
	t := 0
	for ; t+4 <= tokens; t += 4 {
		kernels.inputs(&out[t*stride], stride*floatSize, &weights[0], input(t), runs*int(unsafe.Sizeof(x[0])), rows, blocks, halves())
	}
	for ; t < tokens; t++ {
		quarter := rows / 4
		if quarter > 0 {
			kernels.streams(&out[t*stride], quarter*floatSize, &weights[0], input(t), quarter*rowSize, quarter, blocks, halves())
		}
		if rest := 4 * quarter; rest < rows {
			kernels.streams(&out[t*stride+rest], 0, &weights[rest*rowSize], input(t), 0, rows-rest, blocks, halves())
		}
	}
}

func (avx2) WidenHalves(dst []float32, src []byte) {
	whole := len(dst) &^ (lanes - 1)
	if whole > 0 {
		widenHalves(&dst[0], &src[:2*whole][0], whole)
	}
	Portable{}.WidenHalves(dst[whole:], src[2*whole:])
}

func (avx2) Correct(rows []float32, decay float32, key, changes []float32) {
	if len(key)%lanes != 0 {
		Portable{}.Correct(rows, decay, key, changes)
		return
	}
	correctRows(&rows[:len(key)*len(changes)][0], &decay, &key[0], len(key), &changes[0], len(changes))
}
