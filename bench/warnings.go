package bench

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms"
)

func (a *plannedArm) warn(format string, args ...any) {
	a.warnings = append(a.warnings, fmt.Sprintf(format, args...))
}

// announce is warn for what the user should hear before the legs take their time.
func (p *Plan) announce(arm *plannedArm, format string, args ...any) {
	arm.warn(format, args...)
	p.env.Progress.Note("Warning: " + fmt.Sprintf(format, args...) + ".")
}

func (a *plannedArm) warnOnce(text string) {
	if !slices.Contains(a.warnings, text) {
		a.warnings = append(a.warnings, text)
	}
}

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

// findUnexpanded warns of a variable that is written as if a shell would add to it.
func (p *Plan) findUnexpanded(arm *plannedArm) {
	for _, name := range slices.Sorted(maps.Keys(arm.Env)) {
		if value := arm.Env[name]; strings.Contains(value, "$"+name) || strings.Contains(value, "${"+name+"}") {
			p.announce(arm, "arm %q gets $%s in env.%[2]s as it is written, since there is no shell: write the whole value, or start the engine through sh -c", arm.Name, name)
		}
	}
}

// findIdleKeys warns of what an arm sets in vain. A value that it shares with an arm that capbench starts is taken to be
// meant for that one.
func (p *Plan) findIdleKeys(_ context.Context, arm *plannedArm) error {
	if arm.Server == nil || arm.Server.URL == "" {
		p.findUnexpanded(arm)
		return nil
	}
	inHeaders := arms.Server{Server: *arm.Server}.HeaderVariables()
	var idle []string
	check := func(key string, isSet bool, value func(*plannedArm) any) {
		shares := func(other *plannedArm) bool {
			return other.Command != nil && reflect.DeepEqual(value(other), value(arm))
		}
		if isSet && !slices.ContainsFunc(p.arms, shares) {
			idle = append(idle, key)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(arm.Env)) {
		_, isSent := inHeaders[name]
		check("env."+name, !isSent && name != arm.Server.KeyVariable, func(a *plannedArm) any { return a.Env[name] })
	}
	check("unset", len(arm.Unset) > 0, func(a *plannedArm) any { return a.Unset })
	check("dir", arm.Dir != "" && arm.VersionCommand == nil, func(a *plannedArm) any { return a.Dir })
	check("patterns", arm.Patterns != nil, func(a *plannedArm) any { return a.Patterns })
	if idle != nil {
		arm.warn("arm %q asks a server that is already up, so it can have no effect to set %s: start the server that way, or give the arm a command in place of server.url",
			arm.Name, strings.Join(idle, ", "))
	}
	return nil
}
