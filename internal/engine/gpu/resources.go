package gpu

import "fmt"

// Resources are what a compiled kernel takes of a GPU.
type Resources struct {
	Registers  int `json:"registers"`                  // for each thread
	Scalars    int `json:"scalar_registers,omitempty"` // for each wave; only AMD's compiler reports them
	Shared     int `json:"shared_bytes"`               // for each block
	Scratch    int `json:"scratch_bytes"`              // for each thread: what did not fit in registers
	Wave       int `json:"wave"`                       // threads that run in lockstep
	MaxThreads int `json:"max_threads"`                // in a block
}

// Limits are the most that one block can have.
type Limits struct {
	Registers int // for all its threads together
	Shared    int // bytes
}

// A Fit is a kernel's resources, held against its largest launch.
type Fit struct {
	Kernel  string `json:"kernel"`
	Threads int    `json:"threads"`
	Resources
	Failures []string `json:"failures,omitempty"`
}

// Fit checks that the kernel, compiled to take r, does not spill and can be launched within limits.
func (k Kernel) Fit(r Resources, limits Limits) Fit {
	fit := Fit{Kernel: k.Name, Threads: k.Threads, Resources: r}
	if r.Scratch > 0 {
		fit.Fail("it spills to %d bytes of scratch memory", r.Scratch)
	}
	if k.Threads > r.MaxThreads {
		fit.Fail("it is launched with %d threads, but can have %d", k.Threads, r.MaxThreads)
	}
	if r.Shared > limits.Shared {
		fit.Fail("it needs %d bytes of shared memory, but a block can have %d", r.Shared, limits.Shared)
	}
	if r.Wave <= 0 || r.Wave%warp != 0 {
		fit.Fail("its waves are %d wide, but it shuffles across %d lanes", r.Wave, warp)
	} else if registers := ceilDiv(k.Threads, r.Wave) * r.Wave * r.Registers; registers > limits.Registers {
		fit.Fail("its block needs %d registers, but can have %d", registers, limits.Registers)
	}
	return fit
}

// Failed reports whether any check failed.
func (f Fit) Failed() bool { return len(f.Failures) > 0 }

// Fail adds a failure.
func (f *Fit) Fail(format string, args ...any) {
	f.Failures = append(f.Failures, fmt.Sprintf(format, args...))
}

// Fits asks the driver about every kernel.
func (m *machine) Fits() (fits []Fit, err error) {
	err = m.onThread(func() error {
		for _, k := range Kernels(m.level) {
			fit, err := m.driver.Fit(k)
			if err != nil {
				return err
			}
			fits = append(fits, fit)
		}
		return nil
	})
	return fits, err
}
