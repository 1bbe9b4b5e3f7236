// Package cuda runs the built-in engine on NVIDIA GPUs. It needs only the driver, which it finds at run time.
package cuda

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/driver"
	"github.com/capbench/capbench/internal/problem"
)

//go:generate go run ./internal/ptxgen ptx

var (
	//go:embed ptx/compute_75.ptx
	portablePTX string
	//go:embed ptx/compute_80.ptx
	tensorPTX string
	//go:embed ptx/compute_90.ptx
	overlappingPTX string
	//go:embed ptx/compute_90a.ptx
	warpGroupPTX string
)

const (
	minVersion        = 12010 // the PTX is CUDA 12.1's
	minCapability     = 75
	tensorCapability  = 80
	overlapVersion    = 12030 // the first whose graphs keep overlapping launches
	overlapCapability = 90
)

// Open returns the GPU with the given index among those that CUDA_VISIBLE_DEVICES leaves. If there is none that
// can be used, the error says why and matches [errors.ErrUnsupported].
func Open(index int) (devices.Device, error) {
	a, err := loadAPI()
	if err != nil {
		return nil, problem.Refused("cuda is not available (%w): it needs an NVIDIA GPU with driver 530 or newer", err)
	}
	return open(a, index)
}

func open(a *api, index int) (devices.Device, error) {
	var version, count int32
	if err := a.Check("starting the driver", cmp.Or(a.init(0), a.version(&version), a.deviceCount(&count))); err != nil {
		return nil, problem.Refused("cuda is not available (%w): check nvidia-smi and CUDA_VISIBLE_DEVICES", err)
	}
	if version < minVersion {
		return nil, problem.Refused("cuda is not available: the driver is for %s; install driver 530 or newer", versionName(version))
	}
	if index < 0 || index >= int(count) {
		return nil, problem.Refused("there is no cuda:%d, as the driver shows %d GPUs: see capbench devices", index, count)
	}

	var device, major, minor, wave, registers, shared int32
	var name [256]byte
	var id [16]byte
	info := devices.Info{Name: devices.Name{Kind: "cuda", Index: index}, Driver: versionName(version) + kernelModule()}
	if err := a.Check("describing "+info.Name.String(), cmp.Or(
		a.device(&device, int32(index)),
		a.deviceName(&name[0], int32(len(name)), device), a.deviceUUID(&id, device), a.deviceMemory(&info.Memory, device),
		a.deviceAttribute(&major, attributeCapabilityMajor, device), a.deviceAttribute(&minor, attributeCapabilityMinor, device),
		a.deviceAttribute(&wave, attributeWarpSize, device),
		a.deviceAttribute(&registers, attributeBlockRegisters, device), a.deviceAttribute(&shared, attributeBlockShared, device),
	)); err != nil {
		return nil, err
	}
	info.Model, info.ID = unix.ByteSliceToString(name[:]), fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	capability := 10*major + minor
	if capability < minCapability {
		return nil, problem.Refused("%s (%s) has compute capability %d.%d, and the kernels need 7.5: use another device", info.Name, info.Model, major, minor)
	}
	card := driver.Card{Wave: int(wave), Limits: gpu.Limits{Registers: int(registers), Shared: int(shared)}}
	with := func(ptx string, overlap bool) func() (gpu.Driver, error) {
		return func() (gpu.Driver, error) { return openStream(a, device, card, ptx, overlap) }
	}
	wanted, err := newestWanted()
	if err != nil {
		return nil, err
	}
	// Hopper can also run the kernels of the cards after it.
	if wanted < min(capability, overlapCapability) || wanted > overlapCapability && capability == overlapCapability {
		capability = wanted
		info.Driver += fmt.Sprintf(", kernels for compute capability %d.%d", wanted/10, wanted%10)
	}
	switch {
	case capability == overlapCapability && version >= overlapVersion: // no later card has its instructions
		return gpu.NewDevice(info, gpu.WarpGroups, with(warpGroupPTX, true)), nil
	case capability >= overlapCapability && version >= overlapVersion:
		return gpu.NewDevice(info, gpu.TensorCores, with(overlappingPTX, true)), nil
	case capability >= tensorCapability:
		return gpu.NewDevice(info, gpu.TensorCores, with(tensorPTX, false)), nil
	}
	return gpu.NewDevice(info, gpu.Portable, with(portablePTX, false)), nil
}

// newestWanted lets a new card run an older one's kernels. It reads a compute capability such as 80, 8.6 or sm_75.
func newestWanted() (int32, error) {
	const variable = "CAPBENCH_CUDA_PORTABLE"
	text := strings.TrimSpace(os.Getenv(variable))
	if text == "" {
		return overlapCapability, nil
	}
	wanted, err := strconv.ParseInt(strings.NewReplacer("sm_", "", ".", "").Replace(strings.ToLower(text)), 10, 16)
	if err != nil || wanted < minCapability {
		return 0, problem.BadInput("%s is %.40q: set it to a compute capability, such as 75 or 80, or unset it", variable, text)
	}
	return int32(wanted), nil
}

func versionName(version int32) string {
	return fmt.Sprintf("CUDA %d.%d", version/1000, version%1000/10)
}

// kernelModule names the driver's release, which its API does not give.
func kernelModule() string {
	text, _ := os.ReadFile("/proc/driver/nvidia/version") // some containers hide it
	if release := regexp.MustCompile(`\b\d{3}\.\d+(\.\d+)?`).Find(text); release != nil {
		return ", driver " + string(release)
	}
	return ""
}
