package gpu

import (
	"math/bits"
	"unsafe"

	"github.com/capbench/capbench/internal/sys/mapped"
)

// A Kernel is one entry point of [Source], as it is launched.
type Kernel struct {
	Name     string
	Threads  int // in its largest block
	ArgBytes int
}

// An entry is a [Kernel] whose one parameter is an Args.
type entry[Args any] struct {
	name    string
	threads int
	tiled   bool // see [Launch.Tiled]
}

func (e entry[Args]) kernel() Kernel {
	var args Args
	return Kernel{e.name, e.threads, int(unsafe.Sizeof(args))}
}

func (e entry[Args]) launch(gridX, gridY int, args Args) []Launch {
	return []Launch{{Kernel: e.name, GridX: gridX, GridY: gridY, Threads: e.threads, Args: mapped.Value(&args), Tiled: e.tiled}}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// log2 rounds up.
func log2(n int) int32 { return int32(bits.Len(uint(n - 1))) }

func flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}
