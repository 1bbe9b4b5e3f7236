package cuda

import (
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/launchtest"
	"github.com/capbench/capbench/internal/engine/gpu/driver"
	"github.com/capbench/capbench/internal/engine/gpu/fakedriver"
	"github.com/capbench/capbench/internal/testkit"
)

func TestLaunches(t *testing.T) {
	for name, c := range map[string]struct {
		capability, version int32
		overlaps            bool
	}{"T4": {75, 12010, false}, "A100": {80, 13000, false}, "H100": {90, 13000, true}, "H100 with an old driver": {90, 12020, false}} {
		t.Run(name, func(t *testing.T) {
			launchtest.Run(t, launchtest.Backend{Overlaps: c.overlaps, Open: func(t *testing.T, card *fakedriver.GPU) devices.Device {
				opened, err := open(fakeAPI(card, c.capability, c.version), 0)
				testkit.Must(t, err)
				return opened
			}})
		})
	}
}

func give[T any](to *T, value T) driver.Result {
	*to = value
	return 0
}

func fakeAPI(card *fakedriver.GPU, capability, version int32) *api {
	attributes := map[int32]int32{attributeCapabilityMajor: capability / 10, attributeCapabilityMinor: capability % 10, attributeWarpSize: 32}
	return &api{
		API:     card.API(),
		init:    func(uint32) driver.Result { return 0 },
		version: func(to *int32) driver.Result { return give(to, version) },

		deviceCount:     func(to *int32) driver.Result { return give(to, 1) },
		device:          give[int32],
		deviceName:      func(*byte, int32, int32) driver.Result { return 0 },
		deviceUUID:      func(*[16]byte, int32) driver.Result { return 0 },
		deviceMemory:    func(to *int64, _ int32) driver.Result { return give(to, fakedriver.Memory) },
		deviceAttribute: func(to *int32, attribute, _ int32) driver.Result { return give(to, attributes[attribute]) },

		retainContext:  func(*driver.Handle, int32) driver.Result { return give(&card.Held, card.Held+1) },
		releaseContext: func(int32) driver.Result { return give(&card.Held, card.Held-1) },
		setContext:     func(driver.Handle) driver.Result { return 0 },

		setFunctionAttribute: func(driver.Handle, int32, int32) driver.Result { return 0 },
		launchKernel: purego.NewCallback(func(config *launchConfig, function driver.Handle, parameters *unsafe.Pointer, _ uintptr) driver.Result {
			launch := fakedriver.Launch{SharedBytes: int(config.sharedBytes)}
			for i := range config.grid {
				launch.Grid[i], launch.Block[i] = int(config.grid[i]), int(config.block[i])
			}
			launch.Overlap = config.attributeCount == 1 && *config.attributes == launchAttribute{id: attributeOverlap, value: [8]uint64{1}}
			return card.Launch(launch, function, config.stream, parameters)
		}),
	}
}
