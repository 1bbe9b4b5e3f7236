package hip

import (
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/launchtest"
	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/driver"
	"github.com/capbench/capbench/internal/engine/gpu/fakedriver"
)

func TestLaunches(t *testing.T) {
	launchtest.Run(t, launchtest.Backend{Open: func(_ *testing.T, card *fakedriver.GPU) devices.Device {
		info := devices.Info{Name: devices.Name{Kind: "hip"}, Memory: fakedriver.Memory}
		images := func(gpu.Module) ([]byte, error) { return []byte{0}, nil }
		return gpu.NewDevice(info, gpu.Portable, func() (gpu.Driver, error) { return openStream(fakeAPI(card), 0, driver.Card{Wave: 64}, images) })
	}})
}

func fakeAPI(card *fakedriver.GPU) *api {
	launchKernel := func(function driver.Handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes int,
		stream driver.Handle, parameters *unsafe.Pointer, _ uintptr,
	) driver.Result {
		launch := fakedriver.Launch{Grid: [...]int{gridX, gridY, gridZ}, Block: [...]int{blockX, blockY, blockZ}, SharedBytes: sharedBytes}
		return card.Launch(launch, function, stream, parameters)
	}
	return &api{API: card.API(), setDevice: func(int32) driver.Result { return 0 }, launchKernel: purego.NewCallback(launchKernel)}
}
