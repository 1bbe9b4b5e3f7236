package op

import "github.com/capbench/capbench/models"

// PackedSize returns the memory that [Pack] takes.
func PackedSize(tensors []*models.Tensor) (size int64) {
	for _, tensor := range tensors {
		size += Align(tensor.Bytes())
	}
	return size
}

// Pack makes room for the tensors in one allocation, in order, which leaves a layer's experts evenly spaced.
func Pack(machine Machine, tensors []*models.Tensor) ([]Span, error) {
	arena, err := machine.Alloc(PackedSize(tensors))
	if err != nil {
		return nil, err
	}
	spans := make([]Span, len(tensors))
	var offset int64
	for i, tensor := range tensors {
		spans[i] = arena.Slice(offset, tensor.Bytes())
		offset += Align(tensor.Bytes())
	}
	return spans, nil
}
