package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/relay"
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
		DescribeDevice: func(ctx context.Context, device string, variables []string) (devices.Info, error) {
			var info devices.Info
			err := probe(ctx, &info, variables, program, "probe", "--describe", device)
			return info, err
		},
		Probe: func(ctx context.Context, device string) (float64, error) {
			var bandwidth float64
			err := probe(ctx, &bandwidth, nil, program, "probe", device)
			return bandwidth, err
		},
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

// probe asks about a device in a process of its own, so that the harness holds nothing on it while legs run. Without
// variables, the process has ours.
func probe(ctx context.Context, answer any, variables []string, program string, args ...string) error {
	var complaint strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Stderr, command.Env = &complaint, variables
	output, err := command.Output()
	if err == nil {
		return json.Unmarshal(output, answer)
	}
	message := fmt.Sprintf("%v: %s", err, strings.TrimSpace(complaint.String()))
	return &relay.Failure{Message: message, ExitCode: command.ProcessState.ExitCode()}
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
