// Package witness counts the CUDA graph and kernel launches of an unchanged engine and its children, through CUPTI.
// It slows every launch, so it belongs in untimed legs.
package witness

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// InjectionVariable names the one library that the CUDA driver loads into a process. Profilers use it too.
const InjectionVariable = "CUDA_INJECTION64_PATH"

// tally is struct tally in witness.c.
type tally struct {
	Graphs, Kernels, Captures, Counting uint64
	Problem                             [224]byte
}

// HasDriver reports whether this machine has an NVIDIA driver, natively or through WSL.
func HasDriver() bool {
	return slices.ContainsFunc([]string{"/dev/nvidiactl", "/proc/driver/nvidia", "/usr/lib/wsl/lib/libcuda.so.1"}, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// Variables returns the variables that make each process load the library, and keep its counts in the folder dir.
func Variables(library, dir string) map[string]string {
	return map[string]string{InjectionVariable: library, "CAPBENCH_WITNESS_DIR": dir, "CAPBENCH_WITNESS_CUPTI": strings.Join(cuptiCandidates(), ":")}
}

// cuptiCandidates lists names for the engine's own search path, and then the toolkits' usual places.
func cuptiCandidates() []string {
	if chosen := os.Getenv("CAPBENCH_CUPTI"); chosen != "" {
		return []string{chosen}
	}
	candidates := []string{"libcupti.so.13", "libcupti.so.12", "libcupti.so"}
	for _, root := range []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), os.Getenv("VIRTUAL_ENV"), "/usr/local/cuda", "/opt/cuda"} {
		for _, folder := range []string{"extras/CUPTI/lib64", "lib64", "targets/*/lib", "lib/python*/site-packages/nvidia/*/lib"} {
			if found, _ := filepath.Glob(filepath.Join(root, folder, "libcupti.so.*")); root != "" && found != nil {
				candidates = append(candidates, found[0])
			}
		}
	}
	return candidates
}

// Read adds up the counts in dir, once the engine has ended. One process that could not count makes them all unknown.
func Read(dir string) (total records.Witness) {
	files, _ := os.ReadDir(dir) // no folder, no counts
	if len(files) == 0 {
		return records.Witness{Unknown: "the engine never initialised CUDA, or runs where capbench's variables do not reach it"}
	}
	for _, file := range files {
		var t tally
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err == nil {
			_, err = binary.Decode(data, binary.NativeEndian, &t)
		}
		if err != nil {
			return records.Witness{Unknown: fmt.Sprintf("a process's counts are unreadable: %v", err)}
		}
		if problem, _, _ := bytes.Cut(t.Problem[:], []byte{0}); t.Counting == 0 {
			return records.Witness{Unknown: cmp.Or(string(problem), "a process ended while CUPTI was starting")}
		}
		total.Graphs, total.Kernels, total.Captures = total.Graphs+int(t.Graphs), total.Kernels+int(t.Kernels), total.Captures+int(t.Captures)
	}
	return total
}
