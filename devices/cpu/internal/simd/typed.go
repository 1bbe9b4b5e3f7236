package simd

import (
	"math"

	"github.com/capbench/capbench/internal/engine/quant"
)

// RoundedValues is the number of values in a [Rounded].
const RoundedValues = 32

// Rounded is a run of an input as 16-bit integers with one scale, which keeps all but about 2e-5 of it. Quantised
// weights are multiplied by these: codes then need not become floats, and one instruction takes sixteen.
type Rounded struct {
	Even, Odd [RoundedValues / 2]int16
	Scale     float32
	// The kernels would otherwise work these out for every row.
	ScaleBy256 float32 // for codes that lie in the high byte of each 16 bits
	SumBy8     float32 // of the rounded values; each of eight lanes subtracts its share of an offset
	_          float32
}

const (
	largestRounded = math.MaxInt16
	leastMagnitude = 1e-20 // keeps the scale of a run of zeros, and its products, from being zero or subnormal
)

// Round implements [Kernels].
func (Portable) Round(dst []Rounded, x []float32) {
	for i := range dst {
		values, largest, sum := x[i*RoundedValues:][:RoundedValues], float32(leastMagnitude), 0
		for _, value := range values {
			largest = max(largest, value, -value) // a NaN spoils the scale, and so is not lost
		}
		r := Rounded{Scale: largest / largestRounded}
		for j := range r.Even {
			r.Even[j] = int16(math.RoundToEven(float64(values[2*j] / r.Scale)))
			r.Odd[j] = int16(math.RoundToEven(float64(values[2*j+1] / r.Scale)))
			sum += int(r.Even[j]) + int(r.Odd[j])
		}
		r.ScaleBy256, r.SumBy8 = r.Scale/256, r.Scale*float32(sum)/8
		dst[i] = r
	}
}

// MultiplyCodes implements [Kernels].
func (Portable) MultiplyCodes(out []float32, stride int, kind quant.Type, weights []byte, x []Rounded, width int) {
	runs, values := width/RoundedValues, make([]float32, width)
	for r := range len(weights) / kind.Size(width) {
		kind.Decode(values, weights[r*kind.Size(width):])
		for t := range len(x) / runs {
			var sum float32
			for i := range runs {
				run, w := &x[t*runs+i], values[i*RoundedValues:][:RoundedValues]
				var even, odd float32
				for j := range run.Even {
					even += w[2*j] * float32(run.Even[j])
					odd += w[2*j+1] * float32(run.Odd[j])
				}
				sum += run.Scale * (even + odd)
			}
			out[t*stride+r] = sum
		}
	}
}

// WidenHalves implements [Kernels].
func (Portable) WidenHalves(dst []float32, src []byte) { quant.F16.Decode(dst, src) }

// Correct implements [Kernels].
func (Portable) Correct(rows []float32, decay float32, key, changes []float32) {
	for r, change := range changes {
		row := rows[r*len(key):][:len(key)]
		for i, k := range key {
			row[i] = decay*row[i] + change*k
		}
	}
}
