package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// A Module is kernels that are compiled and loaded together. Each weight type has one under its own name, which is
// loaded only when a model needs it, as is [Joint].
type Module string

// Core has all the other kernels.
const Core Module = ""

// Modules lists them all, Core first.
func Modules() []Module {
	modules := []Module{Core}
	for _, kind := range quant.All() {
		modules = append(modules, Module(kind.String()))
	}
	return append(modules, Joint)
}

// forType returns the kernel as the type's module has it.
func (e entry[Args]) forType(kind quant.Type) entry[Args] {
	e.name, e.module = e.name+"_"+kind.String(), Module(kind.String())
	return e
}

// Kernels lists what the module has for a GPU of the given level.
func (m Module) Kernels(level Level) []Kernel {
	if m == Joint {
		return jointKernels()
	}
	kind, isTyped := quant.Named(string(m))
	if !isTyped {
		return coreKernels(level)
	}
	return []Kernel{typedKernel.forType(kind).kernel(), lookUpKernel.forType(kind).kernel(), widenKernel.forType(kind).kernel()}
}

// Source returns the module as one C++17 file that NVRTC and hiprtc both compile.
func (m Module) Source() string {
	if m == Joint {
		return jointSource()
	}
	kind, isTyped := quant.Named(string(m))
	if !isTyped {
		return coreSource()
	}
	var source strings.Builder
	define := func(name string, values any) {
		fmt.Fprintf(&source, "#define %s %s\n", name, strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", "))
	}
	define("WARP", warp)
	define("BLOCK", block)
	define("ROWS", teamRows)
	define("MAX_TILES", maxTiles)
	define("TYPE", kind)
	define("BLOCK_VALUES", kind.Block())
	define("PLANES", slices.SortedStableFunc(slices.Values(kind.Fields()), func(a, b int) int { return cmp.Compare(b, a) }))
	define("LEVELS", mapped.As[uint32](mapped.Bytes(quant.Levels[:])))
	if kind == quant.IQ3_S {
		define("GRID", mapped.As[uint32](mapped.Bytes(quant.Grid[:])))
	}
	include(&source, "platform", "numbers", "bytes", "prepared", "types", "typed", "widen")
	return source.String()
}
