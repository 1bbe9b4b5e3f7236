// Package driver is the part of a [gpu.Driver] that CUDA and HIP share: most of their functions have the same
// parameters and constants, under different names.
package driver

import (
	"fmt"
	"unsafe"

	"github.com/capbench/capbench/internal/engine/gpu"
)

// The types of cuda.h and hip_runtime_api.h.
type (
	// A Result is a CUresult or a hipError_t.
	Result int32
	// A Handle is a context, stream, module, function, graph or executable graph.
	Handle uintptr
)

// Constants on which both headers agree.
const (
	errorOutOfMemory Result = 2

	streamNonBlocking  = 1
	captureThreadLocal = 1

	functionMaxThreads  = 0
	functionSharedBytes = 1
	functionLocalBytes  = 3
	functionRegisters   = 4
)

// API holds the functions that a vendor's package binds. The C prototypes are there, beside their names.
type API struct {
	Vendor    string
	ErrorText func(Result) string

	CreateStream  func(stream *Handle, flags uint32) Result
	Synchronize   func(stream Handle) Result
	DestroyStream func(stream Handle) Result

	Alloc      func(address *gpu.Address, bytes int64) Result
	Free       func(address gpu.Address) Result
	AllocHost  func(memory *unsafe.Pointer, bytes int, flags uint32) Result
	FreeHost   func(memory unsafe.Pointer) Result
	MemoryInfo func(free, total *int64) Result
	Fill       func(dst gpu.Address, value byte, bytes int64, stream Handle) Result
	Upload     func(dst gpu.Address, src unsafe.Pointer, bytes int, stream Handle) Result
	Download   func(dst unsafe.Pointer, src gpu.Address, bytes int, stream Handle) Result

	LoadModule        func(module *Handle, image *byte) Result
	UnloadModule      func(module Handle) Result
	Function          func(function *Handle, module Handle, name string) Result
	FunctionAttribute func(value *int32, attribute int32, function Handle) Result

	BeginCapture      func(stream Handle, mode int32) Result
	EndCapture        func(stream Handle, graph *Handle) Result
	Instantiate       func(executable *Handle, graph Handle, flags uint64) Result
	LaunchGraph       func(executable, stream Handle) Result
	DestroyGraph      func(graph Handle) Result
	DestroyExecutable func(executable Handle) Result
}

// Check turns a result into an error that says what was being done.
func (a *API) Check(doing string, r Result) error {
	if r == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s error %d: %s", doing, a.Vendor, r, a.ErrorText(r))
}
