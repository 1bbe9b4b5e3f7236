package tenstorrent

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/models"
)

// How the worker lays a tensor out.
const (
	table  = "table"  // to look rows up in
	matrix = "matrix" // to multiply by
	norm   = "norm"
)

// chunkBytes is how much is written at once, and so how much of a seeded tensor is ever in our memory.
const chunkBytes = 16 << 20

// A weight is one tensor on the device, under the name that worker/network.py knows it by.
type weight struct {
	name, kind string
	parts      []*models.Tensor // whose rows follow one another
}

func weights(model *models.Model, positions int) []weight {
	var all []weight
	add := func(name, kind string, parts ...*models.Tensor) { all = append(all, weight{name, kind, parts}) }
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
	add("head", matrix, model.Weights.Head)
	return all
}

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

// load does not wait, so that the next tensor is being made while the worker tiles this one.
func (w *worker) load(item weight) error {
	shape := item.parts[0].Shape
	c := command{Op: "load", Args: args{"name": item.name, "kind": item.kind, "width": shape[len(shape)-1]}}
	for _, part := range item.parts {
		c.Bytes += part.Bytes()
	}
	if err := w.send(c); err != nil {
		return err
	}
	for _, part := range item.parts {
		for start := int64(0); start < part.Bytes(); start += chunkBytes {
			if err := w.write(c.Op, chunk(part, start, min(start+chunkBytes, part.Bytes()))); err != nil {
				return err
			}
		}
	}
	return nil
}

func chunk(t *models.Tensor, start, end int64) []byte {
	if t.Seed == nil {
		return t.Data[start:end]
	}
	const group = 4 * bf16.Size // a seed's values come in fours
	data := make([]byte, end-start)
	var filling sync.WaitGroup
	for share := range slices.Chunk(data, (len(data)/group/runtime.GOMAXPROCS(0)+1)*group) {
		first := start / bf16.Size
		filling.Go(func() { t.Seed.Fill(share, first) })
		start += int64(len(share))
	}
	filling.Wait()
	return data
}
