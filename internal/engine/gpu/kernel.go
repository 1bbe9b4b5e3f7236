package gpu

import (
	"math/bits"
	"unsafe"

	"github.com/capbench/capbench/internal/sys/mapped"
)

// A Kernel is one entry point of a [Module], as it is launched.
type Kernel struct {
	Name     string
	Threads  int // in its largest block
	ArgBytes int
	Needs    Level
	Module   Module
}

// A Level is how much of the kernels' source a GPU can run. Each includes those before it.
type Level int

// The levels.
const (
	Portable    Level = iota
	TensorCores       // NVIDIA's sm_80 and later
	WarpGroups        // sm_90a alone
)

// An entry is a [Kernel] whose one parameter is an Args.
type entry[Args any] struct {
	name    string
	threads int
	shared  int // bytes, besides those that the kernel declares
	needs   Level
	module  Module
}

func (e entry[Args]) kernel() Kernel {
	var args Args
	return Kernel{e.name, e.threads, int(unsafe.Sizeof(args)), e.needs, e.module}
}

func (e entry[Args]) launch(gridX, gridY int, args Args) []Launch {
	return e.launch3(gridX, gridY, 1, args)
}

func (e entry[Args]) launch3(gridX, gridY, gridZ int, args Args) []Launch {
	return []Launch{{Kernel: e.name, Module: e.module, GridX: gridX, GridY: gridY, GridZ: gridZ, Threads: e.threads, Shared: e.shared, Args: mapped.Value(&args)}}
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
