package bf16

import (
	"math"
	"testing"
)

func TestRoundingIsToTheNearestAndTiesToEven(t *testing.T) {
	for value, want := range map[float32]float32{1 + 0x1p-8: 1, 1 + 0x3p-8: 1 + 0x1p-6, 1 + 0x1.01p-8: 1 + 0x1p-7, -0.3365: -0.3359375} {
		if got := Round(value); got != want {
			t.Errorf("Round(%g) = %g, want %g", value, got, want)
		}
	}
	if got := Round(math.Float32frombits(0x7f800001)); !math.IsNaN(float64(got)) {
		t.Errorf("a NaN became %g", got)
	}
}

func TestHalfPrecision(t *testing.T) {
	for bits, want := range map[uint16]float32{0x3c00: 1, 0xc000: -2, 0x7bff: 65504, 0x0001: 0x1p-24, 0xfc00: float32(math.Inf(-1))} {
		if got := FromHalf(bits); got != want {
			t.Errorf("FromHalf(%#x) = %g, want %g", bits, got, want)
		}
	}
}
