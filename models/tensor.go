package models

import (
	"math"
	"slices"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// A WeightType is one way to store weights. Its String is the name that GGUF gives it, and its zero value is BF16.
type WeightType = quant.Type

// A Tensor is a vector or a row-major matrix of weights. A matrix has a row for each output.
type Tensor struct {
	Name  string // as in a Hugging Face checkpoint
	Shape []int
	Type  WeightType

	// Data holds the values, read-only and valid until the model is closed. It is nil where Seed gives them.
	Data []byte
	Seed *Seed

	inFile bool // Data is part of a mapped file
	// pairedHead is the head size, if the rows of each head are in the order of [Config.RotatesPairs].
	pairedHead int
}

// Unload takes the tensor out of this process's resident memory, where it can be read back from its file. It is for
// a backend that has made its own copy. Data stays valid.
func (t *Tensor) Unload() {
	if t.inFile {
		mapped.Unload(t.Data)
	}
}

// Bytes returns the size of the tensor's values.
func (t *Tensor) Bytes() int64 { return int64(t.Type.Size(t.count())) }

func (t *Tensor) count() int {
	count := 1
	for _, extent := range t.Shape {
		count *= extent
	}
	return count
}

func (t *Tensor) width() int { return t.Shape[len(t.Shape)-1] }

// ReadBF16 fills dst with whole rows from the given one on, as a BF16 checkpoint would hold them: values are rounded,
// and [Config.RotatesPairs] is undone. It is for a backend that has no other type.
func (t *Tensor) ReadBF16(dst []byte, firstRow int) {
	width := t.width()
	if t.Seed != nil {
		t.Seed.Fill(dst, int64(firstRow*width))
		return
	}
	if t.Type == quant.BF16 && t.pairedHead == 0 {
		copy(dst, t.Data[firstRow*width*bf16.Size:])
		return
	}
	values := make([]float32, width)
	for i := range len(dst) / bf16.Size / width {
		row := firstRow + i
		if half := t.pairedHead / 2; half > 0 {
			row = row - row%t.pairedHead + row%half*2 + row%t.pairedHead/half
		}
		t.Type.Decode(values, t.Data[t.Type.Size(row*width):])
		for j, value := range values {
			bf16.Put(dst, i*width+j, value)
		}
	}
}

// narrow makes the tensor BF16.
func (t *Tensor) narrow() {
	if t.Type == quant.BF16 {
		return
	}
	data := make([]byte, t.count()*bf16.Size)
	t.ReadBF16(data, 0)
	t.Unload()
	t.Type, t.Data, t.inFile = quant.BF16, data, false
}

// floats returns a copy of all the values of a tensor that has Data.
func (t *Tensor) floats() []float32 {
	values := make([]float32, t.count())
	t.Type.Decode(values, t.Data)
	return values
}

// setFloats makes the tensor F32, with the given values.
func (t *Tensor) setFloats(values []float32) {
	t.Type, t.Data, t.inFile = quant.F32, mapped.Bytes(values), false
}

// fitsBF16 reports whether the tensor is stored in floating point, and every value is exactly a BF16 one.
func (t *Tensor) fitsBF16() bool {
	if t.Type == quant.BF16 || t.Type.Quantised() {
		return t.Type == quant.BF16
	}
	values := make([]float32, t.width())
	for row := range slices.Chunk(t.Data, t.Type.Size(len(values))) {
		t.Type.Decode(values, row)
		if slices.ContainsFunc(values, func(value float32) bool { return math.Float32bits(value)&0xffff != 0 }) {
			return false
		}
	}
	return true
}
