package tenstorrent

import (
	"runtime"
	"sync"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// A tile is stored as four squares, called faces, of half its edge.
const face = tile / 2

// layOutTiles fills dst with the transpose of a BF16 matrix as ttnn stores it: tiles in rows, the faces of a tile in
// rows, and the values of a face in rows. The matrix is a whole number of tiles. read gives its rows from first on,
// and is called from several goroutines.
func layOutTiles(dst []byte, width int, read func(dst []byte, first int)) {
	out := mapped.As[uint16](dst)
	bands := len(out) / (tile * width)
	workers := min(runtime.GOMAXPROCS(0), bands)
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			rows := make([]byte, tile*width*bf16.Size)
			for band := worker; band < bands; band += workers {
				read(rows, band*tile)
				for column := 0; column < width; column += tile {
					at := (column/tile*bands + band) * tile * tile
					transposeTile((*[tile * tile]uint16)(out[at:]), mapped.As[uint16](rows)[column:], width)
				}
			}
		})
	}
	running.Wait()
}

// transposeTile takes four rows at a time, so that it writes eight bytes at once.
func transposeTile(dst *[tile * tile]uint16, src []uint16, stride int) {
	fours := (*[tile * tile / 4]uint64)(mapped.As[uint64](mapped.Bytes(dst[:])))
	for row := 0; row < tile; row += 4 {
		a, b := (*[tile]uint16)(src[row*stride:]), (*[tile]uint16)(src[(row+1)*stride:])
		c, d := (*[tile]uint16)(src[(row+2)*stride:]), (*[tile]uint16)(src[(row+3)*stride:])
		first := uint8((row/face*face*face + row%face) / 4)
		for column := range uint8(tile) {
			at := first + column/face*(2*face*face/4) + column%face*(face/4)
			fours[at] = uint64(a[column]) | uint64(b[column])<<16 | uint64(c[column])<<32 | uint64(d[column])<<48
		}
	}
}
