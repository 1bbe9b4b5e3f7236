package hip

import (
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/driver"
)

// stream is a [gpu.Driver].
type stream struct {
	*driver.Stream
	api    *api
	device int32
}

func openStream(a *api, device int32, card driver.Card, images driver.Images) (gpu.Driver, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s := &stream{api: a, device: device}
	err := s.Bind()
	if err == nil {
		s.Stream, err = driver.Open(&a.API, card, images)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *stream) Bind() error { return s.api.Check("selecting the GPU", s.api.setDevice(s.device)) }

// Prepare ignores [gpu.Launch.Overlap]: on HIP the kernels do not wait for each other, so the stream must.
func (s *stream) Prepare(launch gpu.Launch) (func() error, error) {
	function, err := s.Function(launch.Module, launch.Kernel)
	if err != nil {
		return nil, err
	}
	parameters, doing := &[1]*byte{&launch.Args[0]}, "launching "+launch.Kernel
	return func() error {
		r, _, _ := purego.SyscallN(s.api.launchKernel, uintptr(function), uintptr(launch.GridX), uintptr(launch.GridY), uintptr(launch.GridZ),
			uintptr(launch.Threads), 1, 1, uintptr(launch.Shared), uintptr(s.Handle), uintptr(unsafe.Pointer(parameters)), 0)
		return s.api.Check(doing, driver.Result(r))
	}, nil
}
