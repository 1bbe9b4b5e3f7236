package tenstorrent

import (
	"fmt"
	"path/filepath"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// chunkBytes is about how much is handed over at once, and so how much of a seeded tensor is ever in our memory.
const chunkBytes = 4 << 20

// sharedName is the file in the worker's folder that both sides map. A pipe would copy each weight twice more.
const sharedName = "chunks"

// A chunk is count rows of a weight, from first on.
type chunk struct {
	weight
	first, count int
}

func chunksOf(all []weight) (chunks []chunk) {
	for _, item := range all {
		atOnce := max(chunkBytes/(item.width()*bf16.Size)/tile, 1) * tile
		for first := 0; first < item.rows(); first += atOnce {
			chunks = append(chunks, chunk{item, first, min(atOnce, item.rows()-first)})
		}
	}
	return chunks
}

func (c chunk) bytes() int { return c.count * c.width() * bf16.Size }

// layOut fills dst with the chunk as ttnn stores it.
func (c chunk) layOut(dst []byte) {
	if c.kind == matrix {
		layOutTiles(dst, c.width(), func(rows []byte, row int) { c.read(rows, c.first+row) })
	} else {
		c.read(dst, c.first)
	}
}

// load lays each chunk out in one half of the shared file while the worker takes the one before from the other.
func (w *worker) load(chunks []chunk) error {
	half := 0
	for _, c := range chunks {
		half = max(half, c.bytes())
	}
	shared, err := mapped.Create(filepath.Join(w.scratch.Path, sharedName), 2*half)
	if err != nil {
		return fmt.Errorf("making room for the weights on their way to the ttnn worker: %w", err)
	}
	defer shared.Close()

	for i, c := range chunks {
		offset := i % 2 * half
		c.layOut(shared[offset:][:c.bytes()])
		if i > 0 {
			if _, err := w.receive("load", nil); err != nil {
				return err
			}
		}
		err := w.send(command{Op: "load", Wait: true, Args: args{
			"name": c.name, "kind": c.kind, "rows": c.rows(), "width": c.width(),
			"first": c.first, "count": c.count, "file": sharedName, "offset": offset,
		}})
		if err != nil {
			return err
		}
	}
	_, err = w.receive("load", nil)
	return err
}
