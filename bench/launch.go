package bench

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms/presets"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// WholeArms returns a checked copy of the arms, each with all that it takes from the campaign and from its preset.
func (s Spec) WholeArms() ([]Arm, error) {
	arms, err := s.listedArms()
	if err != nil {
		return nil, err
	}
	if len(arms) == 0 || len(arms) > maxArms {
		return nil, problem.BadInput("there are %d arms: give from 1 to %d, or leave out arms for the built-in ones", len(arms), maxArms)
	}
	task, err := s.task()
	if err != nil {
		return nil, err
	}
	for i := range arms {
		arm := &arms[i]
		arm.task = task
		if strings.TrimSpace(arm.Name) == "" || len(arm.Name) > maxNameBytes {
			return nil, problem.BadInput("arms[%d] needs a name, of at most %d bytes", i, maxNameBytes)
		}
		if slices.ContainsFunc(arms[:i], func(other Arm) bool { return other.Name == arm.Name }) {
			return nil, problem.BadInput("two arms are named %q: give each its own name", arm.Name)
		}
		if err := arm.complete(s.Launch); err != nil {
			return nil, fmt.Errorf("arm %q: %w", arm.Name, err)
		}
	}
	return arms, nil
}

func (s Spec) listedArms() (arms []Arm, err error) {
	switch {
	case s.Arms != nil:
		return slices.Clone(s.Arms), nil
	case s.Preset != "":
		preset, err := presets.Find(s.Preset)
		for _, arm := range preset.Arms {
			arms = append(arms, Arm{Name: arm.Name})
		}
		return arms, err
	case s.namesEngine():
		return nil, problem.BadInput("there is an engine but no arms: list them, as in arms: [{name: captured, env: {GRAPHS: 1}}]")
	}
	for _, loop := range capture.Loops() {
		arms = append(arms, Arm{Name: string(loop)})
	}
	return arms, nil
}

func (l *Launch) namesEngine() bool {
	return l.Preset != "" || l.Command != nil || l.Server != nil && l.Server.URL != ""
}

func (a *Arm) isBuiltIn() bool { return a.Command == nil && a.Server == nil }

// preset returns the zero preset for an arm that has none.
func (a *Arm) preset() presets.Preset {
	preset, _ := presets.Find(a.Preset)
	preset, _ = preset.For(a.task)
	return preset
}

func (a *Arm) complete(shared Launch) error {
	if err := cmp.Or(a.validateVariables(), shared.validateVariables()); err != nil {
		return err
	}
	if a.namesEngine() { // another engine than the campaign's, or another build of it
		shared.Preset, shared.Program, shared.Command = "", nil, nil
		if a.Server != nil && a.Server.URL != "" {
			shared.Args = nil
		}
	}
	a.Launch = a.over(shared)
	if a.Match == "" { // the file says nothing, whatever a preset may
		a.matchUnderLoad = records.MatchNearTie
	}
	isCaptured := a.runs(capture.Captured)
	if err := a.applyPreset(); err != nil {
		return err
	}
	if err := cmp.Or(
		choose("match", &a.Match, "", records.MatchIdentical, records.MatchNearTie, records.MatchClose, records.MatchAny),
		choose("replays", &a.Replays, "", records.ReplaysRequired, records.ReplaysExpected, records.ReplaysForbidden, records.ReplaysAny),
		choose("host_free", &a.HostFree, "", records.HostFreeRequired, records.HostFreeAny),
		choose("head", &a.Head, "", "f32", "bf16"),
	); err != nil {
		return err
	}
	if err := a.fitTask(); err != nil {
		return err
	}
	a.Match = cmp.Or(a.Match, records.MatchIdentical)
	if a.isBuiltIn() {
		return a.completeBuiltIn()
	}
	switch {
	case a.Loop != "" || a.Head != "":
		return problem.BadInput("loop and head are for built-in arms: remove them, or remove command")
	case a.Command != nil && len(a.Command) == 0:
		return problem.BadInput("command is empty: give the program and its arguments as a list")
	case a.Command == nil && a.Args != nil:
		return problem.BadInput("it has args but no command to add them to: give one, or remove args")
	}
	if isCaptured && a.Replays == "" {
		a.Replays = records.ReplaysExpected
	}
	a.Command, a.Args = slices.Concat(a.Command, a.Args), nil
	if a.Server == nil {
		return nil
	}
	a.Server.API = cmp.Or(a.Server.API, records.OpenAIAPI)
	return choose("server.api", &a.Server.API, records.OpenAIAPI, records.LlamaAPI, records.SGLangAPI, records.OllamaAPI, records.SystemOneAPI)
}

func (a *Arm) completeBuiltIn() error {
	loop, err := capture.ParseLoop(cmp.Or(a.Loop, a.Name))
	if err != nil {
		return problem.BadInput("it has no command, and %w, as its name or its loop", err)
	}
	if a.Args != nil || a.Patterns != nil || a.VersionCommand != nil {
		return problem.BadInput("args, patterns and version_command are for your own engine: give its command or preset, or remove them")
	}
	a.Loop, a.Head = string(loop), cmp.Or(a.Head, "f32")
	if a.HostFree == "" && loop != capture.OptOut && a.task == records.Generate {
		a.HostFree = records.HostFreeRequired
	}
	if a.Replays == "" {
		a.Replays = records.ReplaysForbidden
		if loop == capture.Captured {
			a.Replays = records.ReplaysRequired
		}
	}
	return nil
}

// applyPreset lays the arm over its preset's arm. A command of its own replaces all but that arm's switches.
func (a *Arm) applyPreset() error {
	switch {
	case a.Program != nil && (a.Preset == "" || a.Command != nil || len(a.Program) == 0):
		return problem.BadInput("program replaces a preset's: give it as a path beside preset, and without command")
	case a.Preset == "":
		return nil
	case a.Server != nil && a.Server.URL != "":
		return problem.BadInput("a preset cannot switch a server that is already up: remove server.url, or remove preset")
	}
	preset, err := presets.Find(a.Preset)
	if err != nil {
		return err
	}
	if preset, err = preset.For(a.task); err != nil {
		return err
	}
	arm, err := preset.Arm(cmp.Or(a.Loop, a.toldName()))
	if err != nil {
		return err
	}
	program := orList(a.Program, preset.Program)
	base := Launch{
		Command: slices.Concat(program, preset.Args), Args: arm.Args, Env: map[string]string{}, Unset: arm.Unset,
		Patterns: preset.Patterns, Server: preset.Server, Match: arm.Match,
	}
	maps.Copy(base.Env, preset.Env)
	maps.Copy(base.Env, arm.Env)
	a.Launch, a.acceleratorOnly = a.over(base), arm.AcceleratorOnly
	a.Preset, a.Program, a.Loop, a.Replays = preset.Name, program, "", cmp.Or(a.Replays, arm.Replays)
	if !slices.Equal(a.Command, base.Command) {
		a.Program = nil // so the preset does not know how to ask for its version
	}
	return nil
}

// over returns l with base's value for each key that it leaves out. Arguments and variables add up.
func (l *Launch) over(base Launch) Launch {
	both := Launch{
		Preset: cmp.Or(l.Preset, base.Preset), Program: orList(l.Program, base.Program), Command: orList(l.Command, base.Command),
		Args: slices.Concat(base.Args, l.Args), Env: map[string]string{}, Unset: slices.Clone(l.Unset), Dir: cmp.Or(l.Dir, base.Dir),
		Patterns: orFields(l.Patterns, base.Patterns), Server: serverOver(l.Server, base.Server),
		VersionCommand: orList(l.VersionCommand, base.VersionCommand), Witness: cmp.Or(l.Witness, base.Witness), Match: cmp.Or(l.Match, base.Match),
		Revision: cmp.Or(l.Revision, base.Revision), Build: orList(l.Build, base.Build),
	}
	maps.Copy(both.Env, base.Env)
	maps.Copy(both.Env, l.Env)
	maps.DeleteFunc(both.Env, func(name, _ string) bool { return slices.Contains(l.Unset, name) })
	for _, name := range base.Unset {
		if _, set := l.Env[name]; !set && !slices.Contains(both.Unset, name) {
			both.Unset = append(both.Unset, name)
		}
	}
	return both
}

// orList tells an empty list, which was given, from none.
func orList(own, base []string) []string {
	if own != nil {
		return own
	}
	return base
}

// orFields returns a new struct with own's fields, and base's for those that are empty.
func orFields[T any](own, base *T) *T {
	if own == nil && base == nil {
		return nil
	}
	both := *cmp.Or(base, own)
	for field, value := range reflect.ValueOf(*cmp.Or(own, base)).Fields() {
		if !value.IsZero() {
			reflect.ValueOf(&both).Elem().FieldByIndex(field.Index).Set(value)
		}
	}
	return &both
}

func (l *Launch) validateVariables() error {
	for name, value := range l.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return problem.BadInput("env has the variable %q, which no process can be given: write it as NAME: value", name)
		}
		if slices.Contains(l.Unset, name) {
			return problem.BadInput("%s is in both env and unset: keep one", name)
		}
	}
	return nil
}

// runs goes by the arm's loop, or else by its name.
func (a *Arm) runs(loop capture.Loop) bool {
	return strings.EqualFold(strings.TrimSpace(cmp.Or(a.Loop, a.Name)), string(loop))
}
