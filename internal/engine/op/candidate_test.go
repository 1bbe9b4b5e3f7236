package op

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/capbench/capbench/internal/testkit" // seeds the property tests
)

func TestBestIsTheFirstNonFiniteOrElseTheFirstHighest(t *testing.T) {
	inf, negativeZero := float32(math.Inf(1)), float32(math.Copysign(0, -1))
	numbers := []float32{-math.MaxFloat32, -2, -1, negativeZero, 0, 1, 2, math.MaxFloat32}
	values := rapid.SampledFrom(append(slices.Repeat(numbers, 5), inf, -inf, inf-inf))
	rapid.Check(t, func(t *rapid.T) {
		logits := rapid.SliceOfN(values, 1, 12).Draw(t, "logits")
		want := slices.IndexFunc(logits, func(logit float32) bool { return !slices.Contains(numbers, logit) })
		finite := want < 0
		if finite {
			want = slices.Index(logits, slices.Max(logits))
		}
		if best := Best(logits, 100); int(best.Token()) != 100+want || best.Finite() != finite {
			t.Fatalf("got token %d, finite %t; want %d, %t", best.Token(), best.Finite(), 100+want, finite)
		}
	})
}
