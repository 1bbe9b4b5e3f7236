package simd

import (
	"golang.org/x/sys/cpu"

	"github.com/capbench/capbench/internal/engine/bf16"
)

// Best returns the fastest kernels that this processor runs. GODEBUG=cpu.avx2=off selects the portable ones,
// and cpu.avx512bw=off those for AVX2.
func Best() Kernels {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		if cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ {
			return avx512{}
		}
		return avx2{}
	}
	return Portable{}
}

const (
	lanes     = 8
	floatSize = 4
)

// avx2 leaves sizes that do not fill its vectors to the portable kernels.
type avx2 struct{}

func (avx2) Name() string { return "AVX2+FMA" }

func (avx2) Pause() { pause() }

func (avx2) Multiply(out []float32, stride int, weights []byte, x []float32, width int) {
	if width%lanes != 0 {
		Portable{}.Multiply(out, stride, weights, x, width)
		return
	}
	t := 0
	for ; t+4 <= len(x)/width; t += 4 {
		multiplyFour(out[t*stride:], stride, weights, x[t*width:][:4*width], width)
	}
	for ; t < len(x)/width; t++ {
		multiplyOne(out[t*stride:], weights, x[t*width:][:width])
	}
}

// multiplyOne is bound by memory. It reads four rows that lie far apart, because a core needs several
// independent streams to keep enough loads in flight.
func multiplyOne(out []float32, weights []byte, x []float32) {
	rowSize := len(x) * bf16.Size
	rows := len(weights) / rowSize
	quarter := rows / 4
	out = out[:rows]
	if quarter > 0 {
		dotBF16Rows(&out[0], quarter*floatSize, &weights[0], quarter*rowSize, quarter, &x[0], len(x))
	}
	if rest := 4 * quarter; rest < rows {
		dotBF16Rows(&out[rest], 0, &weights[rest*rowSize], 0, rows-rest, &x[0], len(x))
	}
}

// multiplyFour is bound by arithmetic. Its four inputs stay in the first-level cache while the rows pass by.
func multiplyFour(out []float32, stride int, weights []byte, x []float32, width int) {
	rowSize := width * bf16.Size
	rows := len(weights) / rowSize
	var sums [3][4]float32
	for r := 0; r < rows; {
		count, step := 3, rowSize
		if r+count > rows {
			count, step = 1, 0
		}
		dotBF16Tile(&sums, &weights[r*rowSize], step, &x[0], width*floatSize, width)
		for i := range count {
			out[r], out[r+stride], out[r+2*stride], out[r+3*stride] = sums[i][0], sums[i][1], sums[i][2], sums[i][3]
			r++
		}
	}
}

func (avx2) Dots(out, rows, x []float32) {
	width := len(x)
	if width%lanes != 0 {
		Portable{}.Dots(out, rows, x)
		return
	}
	rows = rows[:len(out)*width]
	r := 0
	for ; r+4 <= len(out); r += 4 {
		dotFloatRows((*[4]float32)(out[r:]), &rows[r*width], width*floatSize, &x[0], width)
	}
	for ; r < len(out); r++ {
		var sums [4]float32
		dotFloatRows(&sums, &rows[r*width], 0, &x[0], width)
		out[r] = sums[0]
	}
}

func (avx2) Weigh(out, rows, weights []float32) {
	const columns = 64
	if len(out)%columns != 0 || len(weights) == 0 {
		Portable{}.Weigh(out, rows, weights)
		return
	}
	rows = rows[:len(weights)*len(out)]
	for i := 0; i < len(out); i += columns {
		weighRows((*[columns]float32)(out[i:]), &rows[i], len(out)*floatSize, &weights[0], len(weights))
	}
}

func (avx2) Exp(values []float32) {
	whole := len(values) &^ (lanes - 1)
	if whole > 0 {
		exponentials(&values[0], whole)
	}
	if rest := values[whole:]; len(rest) > 0 {
		var padded [lanes]float32
		copy(padded[:], rest)
		exponentials(&padded[0], lanes)
		copy(rest, padded[:])
	}
}

func (avx2) Union(memory []byte) (union uint32) {
	var words [lanes]uint32
	unionOfStreams(&words, &memory[0], len(memory)/4, len(memory)/4)
	for _, word := range words {
		union |= word
	}
	return union
}
