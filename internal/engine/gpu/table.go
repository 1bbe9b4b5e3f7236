package gpu

import (
	"slices"
	"unsafe"
)

// A Kernel is one entry point of [Source], as it is launched.
type Kernel struct {
	Name     string
	Threads  int // in its largest block
	ArgBytes int
}

// Kernels lists the kernels that every GPU has. Launches, launch checks and the record of resources all follow this table.
func Kernels() []Kernel {
	return []Kernel{
		entry[embedArgs]("embed", block),
		entry[projectArgs]("project_normed", block),
		entry[projectArgs]("project_residual", block),
		entry[attendArgs]("attend", attendBlock),
		entry[routeArgs]("route", maxExperts),
		entry[gateArgs]("gate", block),
		entry[mixArgs]("mix", block),
		entry[headArgs]("head", block),
		entry[pickArgs]("pick", pickBlock),
		entry[copyArgs]("copy", block),
		entry[seedArgs]("seed", block),
		entry[sweepArgs]("sweep", block),
	}
}

// TensorKernels lists the further kernels that [Source] has for NVIDIA's sm_80 and later.
func TensorKernels() []Kernel {
	return []Kernel{
		entry[batched[projectArgs]]("batch_project_normed", block),
		entry[batched[projectArgs]]("batch_project_residual", block),
		entry[batched[gateArgs]]("batch_gate", block),
		entry[batched[mixArgs]]("batch_mix", block),
		entry[batched[attendArgs]]("batch_rotate", tensorBlock),
		entry[batched[attendArgs]]("batch_attend", tensorBlock),
	}
}

func entry[Args any](name string, threads int) Kernel {
	var args Args
	return Kernel{name, threads, int(unsafe.Sizeof(args))}
}

func kernelNamed(name string) Kernel {
	kernels := append(Kernels(), TensorKernels()...)
	at := slices.IndexFunc(kernels, func(k Kernel) bool { return k.Name == name })
	if at < 0 {
		panic("gpu: the table of kernels lacks " + name)
	}
	return kernels[at]
}
