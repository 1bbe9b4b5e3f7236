package simd

import "github.com/capbench/capbench/internal/engine/bf16"

// avx512 is avx2 with a wider tile for batches, which gives the same bits.
type avx512 struct{ avx2 }

func (avx512) Name() string { return "AVX-512" }

func (k avx512) Multiply(out []float32, stride int, weights []byte, x []float32, width int) {
	const inputs = 8
	for ; width%lanes == 0 && len(x) >= inputs*width; x = x[inputs*width:] {
		multiplyEight(out, stride, weights, x[:inputs*width], width)
		out = out[min(inputs*stride, len(out)):]
	}
	k.avx2.Multiply(out, stride, weights, x, width)
}

// multiplyEight reads six rows that lie far apart, for the reason that multiplyOne reads four.
func multiplyEight(out []float32, stride int, weights []byte, x []float32, width int) {
	rowSize := width * bf16.Size
	rows := len(weights) / rowSize
	var sums [3][2][2][4]float32
	six := func(r, apart int) {
		dotBF16Wide(&sums, &weights[r*rowSize], apart*rowSize, &x[0], width*floatSize, width)
		for i := range 6 {
			near, far, column := &sums[i/2][0][i%2], &sums[i/2][1][i%2], out[r+i*apart:]
			for t := range 4 {
				column[t*stride], column[(t+4)*stride] = near[t], far[t]
			}
		}
	}
	sixth := rows / 6
	for r := range sixth {
		six(r, sixth)
	}
	for r := 6 * sixth; r < rows; r++ {
		six(r, 0)
	}
}
