// Package simd has the CPU backend's inner loops, in portable Go and for AVX2 with FMA.
package simd

import (
	"math"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/sys/mapped"
)

//go:generate go run ./gen -out kernels_amd64.s -stubs kernels_amd64.go -pkg simd

// Kernels is one implementation of the inner loops. No result depends on how the work is cut into calls, so the
// number of cores and the size of a batch change no bit.
type Kernels interface {
	Name() string
	// Multiply sets out[t*stride+r] to the dot product of row r of the BF16 weights and row t of x.
	Multiply(out []float32, stride int, weights []byte, x []float32, width int)
	// Round fills dst from x, which has [RoundedValues] values for each of its elements.
	Round(dst []Rounded, x []float32)
	// MultiplyCodes is Multiply for weights of a quantised type.
	MultiplyCodes(out []float32, stride int, kind quant.Type, weights []byte, x []Rounded, width int)
	// WidenHalves fills dst from half-precision numbers.
	WidenHalves(dst []float32, src []byte)
	// Correct multiplies each of rows by decay, and adds key times that row's change.
	Correct(rows []float32, decay float32, key, changes []float32)
	// Dots sets out[r] to the dot product of row r of rows and x.
	Dots(out, rows, x []float32)
	// Weigh sets out to the sum of rows, each scaled by its weight.
	Weigh(out, rows, weights []float32)
	// Exp replaces each value by its exponential. It may clamp values to the range from −87 to 88.
	Exp(values []float32)
	// Union returns the bitwise or of all the 32-bit words in memory, whose size is a multiple of 256.
	Union(memory []byte) uint32
	// Pause tells the processor that this thread is spinning.
	Pause()
}

// Portable runs on any processor.
type Portable struct{}

// Name implements [Kernels].
func (Portable) Name() string { return "portable" }

// Multiply implements [Kernels].
func (Portable) Multiply(out []float32, stride int, weights []byte, x []float32, width int) {
	for r := range len(weights) / (bf16.Size * width) {
		row := weights[r*width*bf16.Size:]
		for t := range len(x) / width {
			out[t*stride+r] = dotBF16(row, x[t*width:][:width])
		}
	}
}

func dotBF16(row []byte, x []float32) float32 {
	var a, b, c, d float32 // independent sums hide the adder's latency
	for ; len(x) >= 4; row, x = row[8:], x[4:] {
		four := row[:8]
		a += bf16.At(four, 0) * x[0]
		b += bf16.At(four, 1) * x[1]
		c += bf16.At(four, 2) * x[2]
		d += bf16.At(four, 3) * x[3]
	}
	for i, value := range x {
		a += bf16.At(row, i) * value
	}
	return (a + b) + (c + d)
}

// Dots implements [Kernels].
func (Portable) Dots(out, rows, x []float32) {
	for r := range out {
		var sum float32
		for i, value := range rows[r*len(x):][:len(x)] {
			sum += value * x[i]
		}
		out[r] = sum
	}
}

// Weigh implements [Kernels].
func (Portable) Weigh(out, rows, weights []float32) {
	clear(out)
	for r, weight := range weights {
		for i, value := range rows[r*len(out):][:len(out)] {
			out[i] += weight * value
		}
	}
}

// Exp implements [Kernels].
func (Portable) Exp(values []float32) {
	for i, value := range values {
		values[i] = float32(math.Exp(float64(value)))
	}
}

// Union implements [Kernels].
func (Portable) Union(memory []byte) uint32 {
	var a, b, c, d uint64
	for words := mapped.As[uint64](memory); len(words) >= 4; words = words[4:] {
		a, b, c, d = a|words[0], b|words[1], c|words[2], d|words[3]
	}
	a |= b | c | d
	return uint32(a | a>>32)
}

// Pause implements [Kernels].
func (Portable) Pause() {}
