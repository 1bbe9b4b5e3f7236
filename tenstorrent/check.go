package tenstorrent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models"
)

// tile is the edge of the squares that the chip computes on.
const tile = 32

// Check refuses a model that ttnn's decode operations cannot take, or that is larger than the device.
func (d *device) Check(model *models.Model, options devices.Options) error {
	c := model.Config
	refuse := func(format string, args ...any) error {
		return problem.Refused("%s: "+format+" on %s: use --device cpu", append(append([]any{model.Name}, args...), d.info.Name)...)
	}
	switch {
	case options.Positions < 1:
		return problem.BadInput("a session needs at least one position, not %d", options.Positions)
	case c.Experts > 0:
		return refuse("%s is a mixture of experts (MoE), which is not implemented", c.Family)
	case !slices.Contains([]models.Family{models.Llama, models.Mistral, models.Qwen3}, c.Family):
		return refuse("the architecture %s is not implemented", c.Family)
	case c.HeadSize != tile && c.HeadSize%(2*tile) != 0 || c.HeadSize > maxHeadSize:
		return refuse("head_dim is %d, but must be 32 or a multiple of 64 up to %d", c.HeadSize, maxHeadSize)
	case c.Heads > tile:
		return refuse("num_attention_heads is %d, but must be at most %d", c.Heads, tile)
	case c.Hidden%tile != 0:
		return refuse("hidden_size is %d, but must be a multiple of %d", c.Hidden, tile)
	case c.MLP%tile != 0:
		return refuse("intermediate_size is %d, but must be a multiple of %d", c.MLP, tile)
	}
	weights := widenedBytes(model.Weights.All()...)
	if c.TiedHead {
		weights += widenedBytes(model.Weights.Head) // looked up by rows, but multiplied in tiles
	}
	working := traceRegion(c) + int64(cachePositions(options.Positions))*int64(2*(c.Layers*c.KVHeads+1)*c.HeadSize*bf16.Size)
	if weights+working > d.info.Memory {
		return problem.BadInput("%s is too large for %s, which has %.1f GB: it needs %.1f GB for weights and %.1f GB for %d positions; choose a smaller model, fewer tokens or another device",
			model.Name, d.info.Name, float64(d.info.Memory)/1e9, float64(weights)/1e9, float64(working)/1e9, options.Positions)
	}
	return nil
}

func widenedBytes(tensors ...*models.Tensor) (size int64) {
	for _, t := range tensors {
		size += int64(rowsOf(t) * t.Shape[len(t.Shape)-1] * bf16.Size)
	}
	return size
}

var _ devices.Converter = (*device)(nil)

func (d *device) Conversion(model *models.Model) string {
	var others []string
	for _, t := range model.Weights.All() {
		if t.Type != quant.BF16 && !slices.Contains(others, t.Type.String()) {
			others = append(others, t.Type.String())
		}
	}
	if others == nil {
		return ""
	}
	return fmt.Sprintf("%s widens or rounds the %s weights of %s to BF16, so its speed and memory are those of a BF16 model",
		d.info.Name, strings.Join(others, ", "), model.Name)
}

const maxHeadSize = 256

// traceRegion is the memory to set aside for a recorded step and a block of a prompt. A trace holds commands, not
// data, so it grows with the number of layers and hardly with their width.
func traceRegion(c models.Config) int64 { return int64(c.Layers+4) << 21 }

// cachePositions is the room that attention wants for so many positions: it reads them in whole chunks.
func cachePositions(count int) int { return roundUp(count, 256) }

func roundUp(count, unit int) int { return (count + unit - 1) / unit * unit }
