package cpu

import (
	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/models"
)

// Load makes seeded weights in one arena. It moves a checkpoint's there too if that is worth it.
func (m *machine) Load(tensors []*models.Tensor) ([]op.Span, error) {
	if tensors[0].Seed == nil && !worthMoving(op.PackedSize(tensors)) {
		spans := make([]op.Span, len(tensors))
		for i, tensor := range tensors {
			spans[i] = m.adopt(tensor.Data)
		}
		return spans, nil
	}
	spans, err := op.Pack(m, tensors)
	if err != nil {
		return nil, err
	}
	for i, tensor := range tensors {
		m.fill(m.bytes(spans[i]), tensor)
	}
	return spans, nil
}

// worthMoving weighs huge pages, which are read about a tenth quicker than a mapped file's small ones, against the
// room that a second copy takes beside the system's cache of the file.
func worthMoving(size int64) bool {
	memory, err := usableMemory()
	return err == nil && size <= memory/4 && hasHugePages()
}

func (m *machine) fill(memory []byte, tensor *models.Tensor) {
	const piece = 64 << 10
	m.pool.run([]phase{{ceilDiv(len(memory), piece), func(_ *worker, task int) {
		part := memory[task*piece : min((task+1)*piece, len(memory))]
		if tensor.Seed == nil {
			copy(part, tensor.Data[task*piece:])
		} else {
			tensor.Seed.Fill(part, int64(task)*piece/bf16.Size)
		}
	}}})
	tensor.Unload()
}
