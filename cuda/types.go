package cuda

import (
	"embed"
	"fmt"

	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/driver"
)

// typePTX has each weight type's kernels twice, since all that they use of a newer card is overlapping launches.
//
//go:embed ptx/types
var typePTX embed.FS

// images gives the PTX of each module, for a card whose core module is the given one.
func images(core string, overlap bool) driver.Images {
	capability := minCapability
	if overlap {
		capability = overlapCapability
	}
	return func(module gpu.Module) ([]byte, error) {
		if module == gpu.Core {
			return append([]byte(core), 0), nil
		}
		ptx, err := typePTX.ReadFile(fmt.Sprintf("ptx/types/%s_compute_%d.ptx", module, capability))
		return append(ptx, 0), err
	}
}
