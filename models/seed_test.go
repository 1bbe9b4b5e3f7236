package models_test

import (
	"testing"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/models"
)

func TestASeedsValuesAreAsDefined(t *testing.T) {
	// The second and third outputs of SplitMix64 from a state of zero are 0x6e789e6aa1b965f4 and 0x06c45d188009454f.
	want := []int16{0x65f4, 0xa1b9 - 1<<16, 0x9e6a - 1<<16, 0x6e78, 0x454f, 0x8009 - 1<<16}
	for _, step := range []float32{0x1p-15, 3e-6} {
		got := make([]byte, len(want)*bf16.Size)
		(&models.Seed{Step: step}).Fill(got, 4)
		for i, n := range want {
			if value := bf16.Round((float32(n) + 0.5) * step); bf16.At(got, i) != value {
				t.Errorf("with a step of %g, value %d is %g, want %g", step, 4+i, bf16.At(got, i), value)
			}
		}
	}
}
