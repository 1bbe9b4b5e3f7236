// Package presets holds the switches that turn graph capture on and off in well-known engines.
package presets

import (
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// A Preset is how to run one engine. An arm's command is Program, then Args, then the arm's own Args.
type Preset struct {
	Name    string
	Summary string
	Example string // a model that it can run
	Task    records.Task

	Program []string
	Args    []string
	Env     map[string]string // of every arm
	// VersionArgs, after Program, make it print its version. They are nil if it cannot.
	VersionArgs []string
	Patterns    *records.Patterns
	Server      *records.Server

	// CacheOff is the one of Args that turns the prefix cache off. The battery leaves it out, to try that cache.
	CacheOff string

	Warmup int    // repeats that it needs to become warm, if more than usual
	Device string // the kind that its switches are for
	// ReadsChats is set for an engine of the protocol that applies the chat template itself.
	ReadsChats bool
	Arms       []Arm

	// deciding, if set, makes it a server of /v1/systemone.
	deciding func(*Preset)
}

// An Arm is one of a preset's ways to run the forward.
type Arm struct {
	Name    string
	Summary string
	Args    []string
	Env     map[string]string
	Unset   []string
	Match   records.Match
	Replays records.ReplayRule
	// AcceleratorOnly names what its switch turns on, if that does nothing on a CPU.
	AcceleratorOnly string
}

const cudaGraphs = "capturing CUDA graphs"

// All returns every preset.
func All() []Preset {
	return slices.Concat([]Preset{llamaCpp(), vllm(), sglang(), ollama(), transformers(), transformersServe(), torch()}, vllmCpp())
}

// Find returns the preset of a name, in any letter case and with or without its punctuation.
func Find(name string) (Preset, error) {
	plain := strings.NewReplacer(".", "", "-", "", "_", "", " ", "").Replace
	var names []string
	for _, preset := range All() {
		if strings.EqualFold(plain(preset.Name), plain(name)) {
			return preset, nil
		}
		names = append(names, preset.Name)
	}
	return Preset{}, problem.BadInput("unknown preset %.60q: did you mean %s? The presets are %s", name, problem.Nearest(name, names), strings.Join(names, ", "))
}

// For returns the preset as it runs a task.
func (p Preset) For(task records.Task) (Preset, error) {
	switch {
	case task == p.Task:
	case task == records.Decide && p.deciding != nil:
		p.Task, p.Server = task, &records.Server{API: records.SystemOneAPI}
		p.deciding(&p)
	default:
		return p, problem.BadInput("preset %s is for task: %s, not %s: remove task, or choose another preset", p.Name, p.Task, task)
	}
	return p, nil
}

// Arm returns the preset's arm of a name.
func (p Preset) Arm(name string) (Arm, error) {
	var names []string
	for _, arm := range p.Arms {
		if strings.EqualFold(arm.Name, name) {
			return arm, nil
		}
		names = append(names, arm.Name)
	}
	return Arm{}, problem.BadInput("preset %s has no arm %.60q: use one of %s, as the arm's name or its loop", p.Name, name, strings.Join(names, ", "))
}
