// Package hip runs the built-in engine on AMD GPUs. It needs ROCm 6, 7 or 10, which it finds at run time, and it
// compiles the kernels for a card when that is first used.
package hip

import (
	"cmp"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/driver"
	"github.com/capbench/capbench/internal/engine/gpu/rocm"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/dynlib"
)

// Open returns the GPU with the given index among those that HIP_VISIBLE_DEVICES leaves. If there is none that
// can be used, the error says why and matches [errors.ErrUnsupported].
func Open(index int) (devices.Device, error) {
	installed, err := rocm.Find()
	if err != nil {
		return nil, fmt.Errorf("hip is not available: %w", err)
	}
	a, err := loadAPI(installed.Runtime)
	if err != nil {
		return nil, problem.Refused("hip is not available (%w): repair ROCm, or set ROCM_PATH to another copy", err)
	}
	var version, count int32
	if err := a.Check("starting the runtime", cmp.Or(a.init(0), a.version(&version), a.deviceCount(&count))); err != nil {
		return nil, problem.Refused("hip is not available (%w): %s", err, remedy("/dev/kfd"))
	}
	if index < 0 || index >= int(count) {
		return nil, problem.Refused("there is no hip:%d, as the last visible GPU is hip:%d: see capbench devices and HIP_VISIBLE_DEVICES", index, count-1)
	}

	var p properties
	var bus [64]byte
	device, name := int32(index), devices.Name{Kind: "hip", Index: index}
	if err := a.Check("describing "+name.String(), cmp.Or(a.properties(&p, device), a.busID(&bus[0], int32(len(bus)), device))); err != nil {
		return nil, err
	}
	target := rocm.Processor(unix.ByteSliceToString(p.target[:]))
	info := devices.Info{
		Name: name, Model: fmt.Sprintf("%s (%s)", cmp.Or(unix.ByteSliceToString(p.name[:]), "AMD GPU"), target),
		ID:     "hip-" + unix.ByteSliceToString(bus[:]), // many Radeons have no UUID
		Driver: versionName(version), Memory: p.memory, Simulated: isEmulated(),
	}
	compiler, err := installed.Compiler(target)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used: %w", name, err)
	}
	// The runtime's regsPerBlock is no guide: ROCm 6.3 gives a third of what a block has on gfx1100.
	card := driver.Card{Wave: int(p.wave), Limits: gpu.Limits{Registers: rocm.Limits(target).Registers, Shared: int(p.blockShared)}}
	compiled := map[gpu.Module]func() ([]byte, error){}
	for _, module := range gpu.Modules() {
		compiled[module] = sync.OnceValues(func() ([]byte, error) { return compiler.Cached(module.Source()) })
	}
	images := func(module gpu.Module) ([]byte, error) { return compiled[module]() }
	return gpu.NewDevice(info, gpu.Portable, func() (gpu.Driver, error) { return openStream(a, device, card, images) }), nil
}

func versionName(version int32) string {
	return fmt.Sprintf("HIP %d.%d.%d", version/10_000_000, version/100_000%100, version%100_000)
}

// isEmulated looks for rocjitsu, which is preloaded into the process and otherwise passes for a real card.
func isEmulated() bool { return dynlib.IsLoaded("rj_vm_create") }
