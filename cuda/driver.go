package cuda

import (
	"cmp"
	"errors"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/driver"
)

// sharedCarveout is the percentage of on-chip memory kept for shared memory. It is the same for every kernel of a
// step, because kernels that divide it differently cannot share a multiprocessor and so cannot overlap.
const sharedCarveout = 25

// stream is a [gpu.Driver].
type stream struct {
	*driver.Stream
	api        *api
	device     int32
	context    driver.Handle
	overlap    bool
	configured map[string]bool // by kernel
}

func openStream(a *api, device int32, card driver.Card, ptx string, overlap bool) (gpu.Driver, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s := &stream{api: a, device: device, overlap: overlap, configured: map[string]bool{}}
	if err := a.Check("creating a context", a.retainContext(&s.context, device)); err != nil {
		return nil, err
	}
	err := s.Bind()
	if err == nil {
		s.Stream, err = driver.Open(&a.API, card, images(ptx, overlap))
	}
	if err != nil {
		a.releaseContext(device)
		return nil, err
	}
	return s, nil
}

func (s *stream) Bind() error { return s.api.Check("binding the context", s.api.setContext(s.context)) }

func (s *stream) Prepare(launch gpu.Launch) (func() error, error) {
	function, err := s.Function(launch.Module, launch.Kernel)
	if err != nil {
		return nil, err
	}
	if err := s.configure(function, launch); err != nil {
		return nil, err
	}
	config := &launchConfig{
		grid: [3]uint32{uint32(launch.GridX), uint32(launch.GridY), uint32(launch.GridZ)}, block: [3]uint32{uint32(launch.Threads), 1, 1},
		sharedBytes: uint32(launch.Shared), stream: s.Handle,
	}
	if launch.Overlap && s.overlap {
		config.attributes, config.attributeCount = &launchAttribute{id: attributeOverlap, value: [8]uint64{1}}, 1
	}
	parameters, doing := &[1]*byte{&launch.Args[0]}, "launching "+launch.Kernel
	return func() error {
		r, _, _ := purego.SyscallN(s.api.launchKernel, uintptr(unsafe.Pointer(config)), uintptr(function), uintptr(unsafe.Pointer(parameters)), 0)
		return s.api.Check(doing, driver.Result(r))
	}, nil
}

// configure goes by a kernel's first launch. A session compiles its step first, so a prompt cannot slow that.
func (s *stream) configure(function driver.Handle, launch gpu.Launch) error {
	if s.configured[launch.Kernel] {
		return nil
	}
	s.configured[launch.Kernel] = true
	carveout := int32(sharedCarveout)
	if launch.Tiled {
		carveout = 100
	}
	return s.api.Check("configuring kernel "+launch.Kernel, cmp.Or(
		s.api.setFunctionAttribute(function, attributeSharedCarveout, carveout),
		s.api.setFunctionAttribute(function, attributeDynamicShared, int32(launch.Shared))))
}

func (s *stream) Close() error {
	return errors.Join(s.Stream.Close(), s.api.Check("releasing the context", s.api.releaseContext(s.device)))
}
