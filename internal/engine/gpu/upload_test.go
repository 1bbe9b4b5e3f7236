package gpu

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/models"
)

func TestStagingReusesMemoryOfAnySize(t *testing.T) {
	var memory []byte
	for _, rows := range []int{2, 700, 1, 900} { // more than a piece, and less
		tensors := []*models.Tensor{{Shape: []int{rows, 512}, Type: quant.Q8_0}, {Shape: []int{3}, Type: quant.F32}, {Shape: []int{rows, 256}, Type: quant.Q6_K}}
		spans, offset := make([]op.Span, len(tensors)), int64(4096)
		for i, tensor := range tensors {
			tensor.Data = make([]byte, tensor.Bytes())
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(tensor.Data)
			spans[i] = op.Span{Block: 1, Offset: offset, Size: tensor.Bytes()}
			offset += op.Align(tensor.Bytes())
		}
		memory = stage(memory, spans, tensors).memory
		for i, tensor := range tensors {
			want := make([]byte, len(tensor.Data))
			tensor.Type.Planes(want, tensor.Data, 0, len(want)/tensor.Type.Size(tensor.Type.Block()))
			if !bytes.Equal(memory[spans[i].Offset-4096:][:len(want)], want) {
				t.Errorf("tensor %d of %d rows is not in its place", i, rows)
			}
		}
	}
}
