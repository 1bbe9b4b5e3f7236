package cuda

import (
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
	api     *api
	device  int32
	context driver.Handle
	overlap bool
}

func openStream(a *api, device int32, card driver.Card, ptx string, overlap bool) (gpu.Driver, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s := &stream{api: a, device: device, overlap: overlap}
	if err := a.Check("creating a context", a.retainContext(&s.context, device)); err != nil {
		return nil, err
	}
	err := s.Bind()
	if err == nil {
		s.Stream, err = driver.Open(&a.API, card, append([]byte(ptx), 0))
	}
	if err != nil {
		a.releaseContext(device)
		return nil, err
	}
	return s, nil
}

func (s *stream) Bind() error { return s.api.Check("binding the context", s.api.setContext(s.context)) }

func (s *stream) Prepare(launch gpu.Launch) (func() error, error) {
	function, err := s.Function(launch.Kernel)
	if err != nil {
		return nil, err
	}
	if !launch.Tiled {
		if err := s.api.Check("configuring kernel "+launch.Kernel, s.api.setFunctionAttribute(function, attributeSharedCarveout, sharedCarveout)); err != nil {
			return nil, err
		}
	}
	config := &launchConfig{
		grid: [3]uint32{uint32(launch.GridX), uint32(launch.GridY), 1}, block: [3]uint32{uint32(launch.Threads), 1, 1}, stream: s.Handle,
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

func (s *stream) Close() error {
	return errors.Join(s.Stream.Close(), s.api.Check("releasing the context", s.api.releaseContext(s.device)))
}
