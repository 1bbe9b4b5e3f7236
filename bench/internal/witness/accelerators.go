package witness

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

const unreached = ", or runs where capbench's variables do not reach it"

// cuda listens through CUPTI.
type cuda struct{}

func (cuda) Kind() string { return "cuda" }

func (cuda) Absent() error {
	return unlessAnyExists("this machine has no NVIDIA driver", "/dev/nvidiactl", "/proc/driver/nvidia", "/usr/lib/wsl/lib/libcuda.so.1")
}

func (cuda) Silent() string { return "the engine never initialised CUDA" + unreached }

func (cuda) Variables(library string, engine Engine) (map[string]string, error) {
	const injection = "CUDA_INJECTION64_PATH"
	if engine.Getenv(injection) != "" {
		return nil, errors.New(injection + " already names another tool, and CUPTI takes one")
	}
	return map[string]string{injection: library, "CAPBENCH_WITNESS_CUPTI": strings.Join(cuptiCandidates(engine), ":")}, nil
}

// cuptiCandidates lists names for the engine's own search path, then the copies in its environment, and then those of
// the machine's toolkits. The library takes the first that suits the driver.
func cuptiCandidates(engine Engine) []string {
	if chosen := engine.Getenv("CAPBENCH_CUPTI"); chosen != "" {
		return []string{chosen}
	}
	var roots []string
	if engine.Program != "" {
		roots = append(roots, filepath.Dir(filepath.Dir(engine.Program))) // an environment need not be activated
	}
	for _, name := range []string{"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"} {
		if root := engine.Getenv(name); root != "" {
			roots = append(roots, root)
		}
	}
	candidates := []string{"libcupti.so.13", "libcupti.so.12", "libcupti.so"}
	for _, root := range append(roots, "/usr/local/cuda", "/opt/cuda", "/usr/local/cuda-*") {
		for _, folder := range []string{"extras/CUPTI/lib64", "lib64", "lib", "targets/*/lib", "lib/python*/*-packages/nvidia/*/lib"} {
			found, _ := filepath.Glob(filepath.Join(root, folder, "libcupti.so.[0-9][0-9]")) // a root that is no pattern has none
			candidates = append(candidates, slices.DeleteFunc(found, func(path string) bool { return slices.Contains(candidates, path) })...)
		}
	}
	return candidates
}

// hip listens through the callback that the runtime offers to roctracer.
type hip struct{}

func (hip) Kind() string { return "hip" }

func (hip) Absent() error { return unlessAnyExists("this machine has no AMD driver", "/dev/kfd") }

func (hip) Silent() string { return "the engine never initialised HIP" + unreached }

func (hip) Variables(library string, engine Engine) (map[string]string, error) {
	const tools = "HSA_TOOLS_LIB"
	if engine.Getenv(tools) != "" {
		return nil, errors.New(tools + " already names another tool, and HIP takes one tracer")
	}
	return map[string]string{tools: library}, nil
}

// tenstorrent stands in for methods of tt-metal's command queue.
type tenstorrent struct{}

func (tenstorrent) Kind() string { return "tenstorrent" }

func (tenstorrent) Absent() error {
	return unlessAnyExists("this machine has no Tenstorrent driver", "/dev/tenstorrent")
}

func (tenstorrent) Silent() string {
	return "no call reached the command queue of libtt_metal.so: the engine links tt-metal statically, or uses slow dispatch" + unreached
}

func (tenstorrent) Variables(library string, engine Engine) (map[string]string, error) {
	const preload = "LD_PRELOAD"
	return map[string]string{preload: strings.TrimSpace(engine.Getenv(preload) + " " + library)}, nil
}
