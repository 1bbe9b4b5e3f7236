package quant_test

import (
	"bytes"
	"encoding/hex"
	"math"
	"slices"
	"testing"

	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/internal/testkit"
)

func TestEveryTypeDecodesAsThePythonLibraryDoes(t *testing.T) {
	cases := testkit.ReadJSON[map[string]struct{ Blocks, Float32 string }](t, testkit.Data(t, "gguf", "values.json"))
	for _, kind := range quant.All() {
		blocks, _ := hex.DecodeString(cases[kind.String()].Blocks)
		values, _ := hex.DecodeString(cases[kind.String()].Float32)
		want := mapped.As[float32](values)
		if len(want) == 0 || kind.Size(len(want)) != len(blocks) {
			t.Fatalf("%s: %d values take %d bytes, but the library has %d", kind, len(want), kind.Size(len(want)), len(blocks))
		}
		got := make([]float32, len(want))
		kind.Decode(got, blocks)
		// Some processors fuse the offset with the product, which moves the last bit.
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-6 }) {
			t.Errorf("%s: got %v, want %v", kind, got, want)
		}
	}
}

func TestPlanesPutTheLargestFieldFirst(t *testing.T) {
	block := func(scale, bits, codes byte) []byte {
		return slices.Concat(bytes.Repeat([]byte{scale}, 2), bytes.Repeat([]byte{bits}, 4), bytes.Repeat([]byte{codes}, 16))
	}
	src := slices.Concat(block(1, 2, 3), block(4, 5, 6), block(7, 8, 9))
	dst := make([]byte, len(src))
	quant.Q5_0.Planes(dst, src, 1, 3)
	quant.Q5_0.Planes(dst, src, 0, 1)
	if got := slices.Compact(dst); !bytes.Equal(got, []byte{3, 6, 9, 2, 5, 8, 1, 4, 7}) {
		t.Errorf("the fields are in the order %v", got)
	}
}
