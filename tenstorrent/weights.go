package tenstorrent

import (
	"fmt"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/models"
)

// How the worker lays a tensor out.
const (
	table  = "table"  // to look rows up in
	matrix = "matrix" // to multiply by
	norm   = "norm"
)

// A weight is one tensor on the device, under the name that worker/network.py knows it by.
type weight struct {
	name, kind string
	parts      []*models.Tensor // whose rows follow one another
	padding    int              // rows of zeros after them
}

func weights(model *models.Model, positions int) []weight {
	var all []weight
	add := func(name, kind string, parts ...*models.Tensor) {
		all = append(all, weight{name: name, kind: kind, parts: parts})
	}
	cos, sin := rotaryTables(model.Config, positions)
	add("cos", table, cos)
	add("sin", table, sin)
	add("embedding", table, model.Weights.Embedding)
	for i, layer := range model.Weights.Layers {
		at := fmt.Sprintf("layers.%d.", i)
		add(at+"attention_norm", norm, layer.AttentionNorm)
		add(at+"qkv", matrix, layer.Query, layer.Key, layer.Value)
		if model.Config.HasQKNorm() {
			add(at+"query_norm", norm, layer.QueryNorm)
			add(at+"key_norm", norm, layer.KeyNorm)
		}
		add(at+"output", matrix, layer.Output)
		add(at+"mlp_norm", norm, layer.MLPNorm)
		add(at+"gate", matrix, layer.MLPs[0].Gate)
		add(at+"up", matrix, layer.MLPs[0].Up)
		add(at+"down", matrix, layer.MLPs[0].Down)
	}
	add("norm", norm, model.Weights.FinalNorm)
	vocabulary := model.Config.Vocabulary
	padding := roundUp(vocabulary, headGroups(vocabulary)*tile) - vocabulary
	return append(all, weight{"head", matrix, []*models.Tensor{model.Weights.Head}, padding})
}

// headGroups is how many cores share the check that the logits are finite.
func headGroups(vocabulary int) int { return min(64, roundUp(vocabulary, tile)/tile) }

// rotaryTables repeats each angle in both halves of a head, as ttnn wants it.
func rotaryTables(c models.Config, positions int) (cos, sin *models.Tensor) {
	values, half := c.RotaryTable(positions), c.HeadSize/2
	spread := func(offset int) *models.Tensor {
		t := &models.Tensor{Shape: []int{positions, c.HeadSize}, Data: make([]byte, len(values)*bf16.Size)}
		for i := range values {
			bf16.Put(t.Data, i, values[i-i%c.HeadSize+offset+i%half])
		}
		return t
	}
	return spread(0), spread(half)
}

func (item weight) width() int {
	shape := item.parts[0].Shape
	return shape[len(shape)-1]
}

func rowsOf(t *models.Tensor) int {
	if len(t.Shape) == 1 {
		return 1
	}
	return t.Shape[0]
}

func (item weight) rows() int {
	rows := item.padding
	for _, part := range item.parts {
		rows += rowsOf(part)
	}
	return rows
}

// read fills dst with the weight's rows from first on, as BF16.
func (item weight) read(dst []byte, first int) {
	rowBytes := item.width() * bf16.Size
	for _, part := range item.parts {
		if count := min(rowsOf(part)-first, len(dst)/rowBytes); count > 0 {
			part.ReadBF16(dst[:count*rowBytes], first)
			dst = dst[count*rowBytes:]
		}
		first = max(first-rowsOf(part), 0)
	}
	clear(dst)
}
