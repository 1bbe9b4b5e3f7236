package forward_test

import (
	"slices"
	"testing"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

func TestAModelThatNeedsAnUnlistedKernelIsRefusedByName(t *testing.T) {
	opened, err := cpu.Open(0)
	testkit.Must(t, err)
	device, options := opened.(*forward.Device), devices.Options{Positions: 8}
	device.Traits.Ops = slices.DeleteFunc(slices.Clone(device.Traits.Ops), func(o op.Op) bool { return op.Name(o) == "Route" })
	testkit.Must(t, device.Check(testkit.Model(t, "seeded:tiny"), options))
	testkit.WantError(t, device.Check(testkit.Model(t, "seeded:tiny-moe"), options), problem.ExitRefused, "operation Route")

	device.Traits.Types = nil
	testkit.WantError(t, device.Check(testkit.Model(t, "seeded:tiny"), options), problem.ExitRefused, "weight type BF16")
}
