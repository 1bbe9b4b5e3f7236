// Package fakedriver stands in for libcuda or libamdhip64, so that everything between a session and the vendor's
// library is tested without a GPU. It keeps memory and records launches, but runs no kernel.
package fakedriver

import (
	"slices"
	"unsafe"

	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/driver"
)

// The results that the real libraries give for the same mistakes.
const (
	invalidValue       driver.Result = 1
	invalidHandle      driver.Result = 400
	notFound           driver.Result = 500
	captureUnsupported driver.Result = 900
)

const (
	// Memory is the size of the card.
	Memory = 1 << 30

	stream       driver.Handle = 7
	firstAddress gpu.Address   = 1 << 40
)

// A Launch is a kernel's call as the library received it.
type Launch struct {
	Kernel      string
	Grid, Block [3]int
	SharedBytes int
	Overlap     bool
	// Args are named and placed as the kernel's own source declares them, such as "in.chunks".
	Args map[string]any
}

// A GPU is the record of what a process asked of its card.
type GPU struct {
	Launches  []Launch // those outside any graph
	Graphs    []*Graph
	Uploads   int
	Downloads int
	Waits     int
	Modules   int // that have been loaded
	// Held counts the allocations, streams, modules and graphs that have not been given back.
	Held int

	memory    map[gpu.Address][]byte
	next      gpu.Address
	functions []string
	recording *Graph
}

// A Graph is what one capture recorded.
type Graph struct {
	Launches []Launch
	Replays  int
}

// New returns a card with nothing on it.
func New() *GPU { return &GPU{memory: map[gpu.Address][]byte{}, next: firstAddress} }

// At returns the memory from address to the end of its allocation, or nil if there is none.
func (g *GPU) At(address gpu.Address) []byte {
	for start, block := range g.memory {
		if address >= start && address < start+gpu.Address(len(block)) {
			return block[address-start:]
		}
	}
	return nil
}

// Launch is for a vendor's own launch function to call, with all but the kernel and its arguments filled in.
func (g *GPU) Launch(launch Launch, function, on driver.Handle, parameters *unsafe.Pointer) driver.Result {
	if on != stream || function < 1 || int(function) > len(g.functions) {
		return invalidHandle
	}
	if slices.Contains(launch.Grid[:], 0) || slices.Contains(launch.Block[:], 0) {
		return invalidValue
	}
	launch.Kernel = g.functions[function-1]
	launch.Args = decode(launch.Kernel, *parameters)
	if g.recording != nil {
		g.recording.Launches = append(g.recording.Launches, launch)
	} else {
		g.Launches = append(g.Launches, launch)
	}
	return 0
}

// API returns the functions that both vendors have.
func (g *GPU) API() driver.API {
	release := func(driver.Handle) driver.Result { return g.hold(-1) }
	return driver.API{
		Vendor: "fake", ErrorText: func(driver.Result) string { return "the fake driver refused it" },

		CreateStream: func(created *driver.Handle, _ uint32) driver.Result {
			*created = stream
			return g.hold(1)
		},
		Synchronize:   g.synchronize,
		DestroyStream: release,

		Alloc: g.alloc, Free: g.free, MemoryInfo: g.memoryInfo, Fill: g.fill, Upload: g.upload, Download: g.download,
		AllocHost: g.allocHost, FreeHost: func(unsafe.Pointer) driver.Result { return g.hold(-1) },

		LoadModule:   g.loadModule,
		UnloadModule: release,
		Function:     g.function,

		BeginCapture: g.beginCapture, EndCapture: g.endCapture, Instantiate: g.instantiate, LaunchGraph: g.launchGraph,
		DestroyGraph: release, DestroyExecutable: release,
	}
}

func (g *GPU) hold(change int) driver.Result {
	g.Held += change
	return 0
}

func (g *GPU) synchronize(driver.Handle) driver.Result {
	if g.recording != nil {
		return captureUnsupported
	}
	g.Waits++
	return 0
}

func (g *GPU) alloc(address *gpu.Address, size int64) driver.Result {
	if g.recording != nil {
		return captureUnsupported
	}
	*address, g.memory[g.next] = g.next, make([]byte, size)
	g.next += Memory
	return g.hold(1)
}

func (g *GPU) allocHost(memory *unsafe.Pointer, size int, _ uint32) driver.Result {
	*memory = unsafe.Pointer(unsafe.SliceData(make([]byte, size)))
	return g.hold(1)
}

func (g *GPU) free(address gpu.Address) driver.Result {
	if g.memory[address] == nil {
		return invalidValue
	}
	delete(g.memory, address)
	return g.hold(-1)
}

func (g *GPU) memoryInfo(free, total *int64) driver.Result {
	*free, *total = Memory, Memory
	for _, block := range g.memory {
		*free -= int64(len(block))
	}
	return 0
}

// access runs use on memory. A graph must hold kernels alone, so it refuses during a capture.
func (g *GPU) access(address gpu.Address, size int, use func(memory []byte)) driver.Result {
	memory := g.At(address)
	switch {
	case g.recording != nil:
		return captureUnsupported
	case len(memory) < size:
		return invalidValue
	}
	use(memory[:size])
	return 0
}

func (g *GPU) fill(dst gpu.Address, value byte, size int64, _ driver.Handle) driver.Result {
	return g.access(dst, int(size), func(memory []byte) {
		for i := range memory {
			memory[i] = value
		}
	})
}

func (g *GPU) upload(dst gpu.Address, src unsafe.Pointer, size int, _ driver.Handle) driver.Result {
	g.Uploads++
	return g.access(dst, size, func(memory []byte) { copy(memory, unsafe.Slice((*byte)(src), size)) })
}

func (g *GPU) download(dst unsafe.Pointer, src gpu.Address, size int, _ driver.Handle) driver.Result {
	g.Downloads++
	return g.access(src, size, func(memory []byte) { copy(unsafe.Slice((*byte)(dst), size), memory) })
}

func (g *GPU) loadModule(*driver.Handle, *byte) driver.Result {
	g.Modules++
	return g.hold(1)
}

func (g *GPU) function(function *driver.Handle, _ driver.Handle, name string) driver.Result {
	if declarations().parameters[name] == "" {
		return notFound
	}
	g.functions = append(g.functions, name)
	*function = driver.Handle(len(g.functions))
	return 0
}

func (g *GPU) beginCapture(driver.Handle, int32) driver.Result {
	g.recording = &Graph{}
	return 0
}

func (g *GPU) endCapture(_ driver.Handle, graph *driver.Handle) driver.Result {
	g.Graphs, g.recording = append(g.Graphs, g.recording), nil
	*graph = driver.Handle(len(g.Graphs))
	return g.hold(1)
}

func (g *GPU) instantiate(executable *driver.Handle, graph driver.Handle, _ uint64) driver.Result {
	*executable = graph
	return g.hold(1)
}

func (g *GPU) launchGraph(executable, on driver.Handle) driver.Result {
	if on != stream || executable < 1 || int(executable) > len(g.Graphs) {
		return invalidHandle
	}
	g.Graphs[executable-1].Replays++
	return 0
}
