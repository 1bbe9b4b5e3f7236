package bench

import (
	"context"
	"strings"
)

// findUnable says so where a preset's arm cannot do what its name says, as none can capture CUDA graphs on a CPU.
func (p *Plan) findUnable(_ context.Context, arm *plannedArm) error {
	if arm.acceleratorOnly == "" {
		return nil
	}
	why := "its device is the CPU"
	switch kind, _, _ := strings.Cut(strings.ToLower(arm.place.described.Name), ":"); {
	case kind == "" && p.process(arm).Intermediary() == "":
		why = "no accelerator was found, so it will run on the CPU"
	case kind != "cpu":
		return nil
	}
	p.announce(arm, "arm %q cannot do what its name says: %s needs an accelerator, and %s. Its speed says nothing about that", arm.Name, arm.acceleratorOnly, why)
	return nil
}
