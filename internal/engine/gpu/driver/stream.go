package driver

import (
	"cmp"
	"errors"
	"unsafe"

	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/problem"
)

// A Card is what the kernels must fit.
type Card struct {
	Wave   int
	Limits gpu.Limits
}

// A Stream is a [gpu.Driver] but for Bind and Prepare, in which the vendors differ.
type Stream struct {
	Handle Handle
	api    *API
	card   Card
	pinned []unsafe.Pointer

	imageOf Images
	modules map[gpu.Module]module
}

// Images returns a module as a code object, or as PTX with a final NUL.
type Images func(gpu.Module) ([]byte, error)

type module struct {
	handle Handle
	image  []byte // HIP may read it for as long as the module is loaded
}

// Open makes a stream on the calling thread's current GPU, and loads [gpu.Core].
func Open(a *API, card Card, imageOf Images) (*Stream, error) {
	s := &Stream{api: a, card: card, imageOf: imageOf, modules: map[gpu.Module]module{}}
	if err := a.Check("creating a stream", a.CreateStream(&s.Handle, streamNonBlocking)); err != nil {
		return nil, err
	}
	if _, err := s.load(gpu.Core); err != nil {
		a.DestroyStream(s.Handle)
		return nil, err
	}
	return s, nil
}

func (s *Stream) load(name gpu.Module) (Handle, error) {
	if loaded, found := s.modules[name]; found {
		return loaded.handle, nil
	}
	image, err := s.imageOf(name)
	if err != nil {
		return 0, err
	}
	loaded := module{image: image}
	if err := s.api.Check("loading the kernels", s.api.LoadModule(&loaded.handle, &image[0])); err != nil {
		return 0, err
	}
	s.modules[name] = loaded
	return loaded.handle, nil
}

// Alloc reports a lack of memory as the user's to fix.
func (s *Stream) Alloc(size int64) (address gpu.Address, err error) {
	r := s.api.Alloc(&address, size)
	if r == errorOutOfMemory {
		var free, total int64
		s.api.MemoryInfo(&free, &total)
		return 0, problem.BadInput("the model is too large for the GPU's free memory (%d MB are needed, and %d of %d are free): stop other processes on it, or choose a smaller model",
			size/1e6, free/1e6, total/1e6)
	}
	return address, s.api.Check("allocating", r)
}

// Free returns what Alloc gave.
func (s *Stream) Free(address gpu.Address) error { return s.api.Check("freeing", s.api.Free(address)) }

// Pin returns page-locked host memory, which lasts until Close.
func (s *Stream) Pin(size int) ([]byte, error) {
	var memory unsafe.Pointer
	if err := s.api.Check("pinning host memory", s.api.AllocHost(&memory, size, 0)); err != nil {
		return nil, err
	}
	s.pinned = append(s.pinned, memory)
	return unsafe.Slice((*byte)(memory), size), nil
}

// Zero queues the clearing of memory.
func (s *Stream) Zero(dst gpu.Address, size int64) error {
	return s.api.Check("clearing memory", s.api.Fill(dst, 0, size, s.Handle))
}

// Upload need not wait: both drivers are done with pageable memory before they return.
func (s *Stream) Upload(dst gpu.Address, src []byte) error {
	return s.api.Check("copying to the GPU", s.api.Upload(dst, unsafe.Pointer(unsafe.SliceData(src)), len(src), s.Handle))
}

// Download waits for all queued work.
func (s *Stream) Download(dst []byte, src gpu.Address) error {
	copied := s.api.Download(unsafe.Pointer(unsafe.SliceData(dst)), src, len(dst), s.Handle)
	return s.api.Check("waiting for the GPU", cmp.Or(copied, s.api.Synchronize(s.Handle)))
}

// MemoryInUse counts every process on the GPU.
func (s *Stream) MemoryInUse() (int64, error) {
	var free, total int64
	err := s.api.Check("reading memory use", s.api.MemoryInfo(&free, &total))
	return total - free, err
}

// Function finds a kernel, and loads its module if need be.
func (s *Stream) Function(in gpu.Module, name string) (function Handle, err error) {
	handle, err := s.load(in)
	if err != nil {
		return 0, err
	}
	err = s.api.Check("finding kernel "+name, s.api.Function(&function, handle, name))
	return function, err
}

// Fit takes the kernel's figures from the driver.
func (s *Stream) Fit(k gpu.Kernel) (gpu.Fit, error) {
	function, err := s.Function(k.Module, k.Name)
	attribute := func(which int32) int {
		var value int32
		if err == nil {
			err = s.api.Check("describing kernel "+k.Name, s.api.FunctionAttribute(&value, which, function))
		}
		return int(value)
	}
	resources := gpu.Resources{
		Registers: attribute(functionRegisters), Shared: attribute(functionSharedBytes), Scratch: attribute(functionLocalBytes),
		Wave: s.card.Wave, MaxThreads: attribute(functionMaxThreads),
	}
	return k.Fit(resources, s.card.Limits), err
}

// Capture records what queue queues, and runs none of it.
func (s *Stream) Capture(queue func() error) (gpu.Executable, error) {
	if err := s.api.Check("beginning capture", s.api.BeginCapture(s.Handle, captureThreadLocal)); err != nil {
		return nil, err
	}
	var graph Handle
	// The capture must end even if a launch failed, or the stream stays unusable.
	err := cmp.Or(queue(), s.api.Check("ending capture", s.api.EndCapture(s.Handle, &graph)))
	if graph != 0 {
		defer s.api.DestroyGraph(graph)
	}
	if err != nil {
		return nil, err
	}
	captured := &executable{stream: s}
	return captured, s.api.Check("instantiating the graph", s.api.Instantiate(&captured.handle, graph, 0))
}

// Close frees what was pinned, unloads the kernels and destroys the stream.
func (s *Stream) Close() (err error) {
	for _, memory := range s.pinned {
		err = errors.Join(err, s.api.Check("freeing host memory", s.api.FreeHost(memory)))
	}
	for _, loaded := range s.modules {
		err = errors.Join(err, s.api.Check("unloading the kernels", s.api.UnloadModule(loaded.handle)))
	}
	return errors.Join(err, s.api.Check("destroying the stream", s.api.DestroyStream(s.Handle)))
}

type executable struct {
	stream *Stream
	handle Handle
}

func (e *executable) Launch() error {
	return e.stream.api.Check("replaying the graph", e.stream.api.LaunchGraph(e.handle, e.stream.Handle))
}

// Close waits first, because HIP does not promise that a graph may be destroyed while it runs. A fault
// in that work is for the next call that reads its results to report.
func (e *executable) Close() error {
	e.stream.api.Synchronize(e.stream.Handle)
	return e.stream.api.Check("destroying the graph", e.stream.api.DestroyExecutable(e.handle))
}
