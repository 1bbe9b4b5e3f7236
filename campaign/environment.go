package campaign

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/internal/problem"
)

// A Backend is a kind of device, such as Backend{"cuda", cuda.Open}.
type Backend struct {
	Kind string
	Open func(index int) (devices.Device, error)
}

// DefaultEnvironment returns what a campaign needs from the program around it.
//
// Each leg of a built-in arm is a fresh process of the capbench command, which program names: a path, or "capbench"
// for the one on PATH. Arms with an engine of their own do not need it. The devices are those of backends, the most
// preferred first, or without any the CPU.
func DefaultEnvironment(program string, backends ...Backend) bench.Environment {
	if len(backends) == 0 {
		backends = []Backend{{"cpu", cpu.Open}}
	}
	return bench.Environment{
		OpenDevice: func(name string) (devices.Device, error) { return openDevice(backends, name) },
		Engine: func(arm bench.Arm) []string {
			return []string{program, "engine", "--loop", arm.Loop, "--head", arm.Head}
		},
		Probe:   func(ctx context.Context, device string) (float64, error) { return probe(ctx, program, device) },
		LockDir: os.Getenv("CAPBENCH_LOCK_DIR"),
		Version: moduleVersion(),
		Command: slices.Clone(os.Args),
	}
}

// openDevice returns the named device, and never another in its place. For "" it returns the best one present,
// which is never a simulator.
func openDevice(backends []Backend, text string) (devices.Device, error) {
	if text == "" {
		return bestDevice(backends)
	}
	name, err := devices.ParseName(text)
	if err != nil {
		return nil, err
	}
	for _, backend := range backends {
		if backend.Kind == name.Kind {
			return backend.Open(name.Index)
		}
	}
	return nil, problem.Refused("this build has no %s backend: see capbench devices", name.Kind)
}

func bestDevice(backends []Backend) (device devices.Device, err error) {
	for _, backend := range backends {
		device, err = backend.Open(0)
		if (err == nil && !device.Info().Simulated) || (err != nil && !errors.Is(err, errors.ErrUnsupported)) {
			break
		}
	}
	return device, err
}

// probe measures in a process of its own, so that the harness holds nothing on the device while legs run.
func probe(ctx context.Context, program, device string) (float64, error) {
	var complaint strings.Builder
	command := exec.CommandContext(ctx, program, "probe", device)
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		return 0, fmt.Errorf("%w: %s", err, strings.TrimSpace(complaint.String()))
	}
	return strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
}

// moduleVersion is capbench's, whether it is the running program or one of its dependencies.
func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range slices.Concat([]*debug.Module{&info.Main}, info.Deps) {
			if module.Path == "github.com/capbench/capbench" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}
