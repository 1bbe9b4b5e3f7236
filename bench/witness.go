package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/capbench/capbench/bench/internal/witness"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/sys/scratch"
	"github.com/capbench/capbench/records"
)

// witnessLibraries are compiled once for a plan, as arms want them.
type witnessLibraries struct {
	folder *scratch.Folder
	paths  map[witness.Witness]string
}

func (l *witnessLibraries) build(ctx context.Context, w witness.Witness) (err error) {
	if l.folder == nil {
		if l.folder, err = scratch.New("witness"); err != nil {
			return err
		}
		l.paths = map[witness.Witness]string{}
	}
	if l.paths[w] == "" {
		l.paths[w], err = witness.Build(ctx, w, l.folder.Path)
	}
	return err
}

// witness returns the one for the arm's device, or nil if that has none. An arm that names no device is taken to run
// on the accelerator that this machine has.
func (a *plannedArm) witness() witness.Witness {
	if names, err := devices.ParseNames(a.Device); a.Device != "" && err == nil {
		return witness.For(names[0].Kind)
	}
	kind := a.preset().Device
	for _, w := range witness.All() {
		// The switches of a preset for CUDA serve its engine's build for HIP too.
		if w.Absent() == nil && (kind == "" || kind == w.Kind() || kind == "cuda" && w.Kind() == "hip") {
			return w
		}
	}
	return witness.For(cmp.Or(kind, "cuda"))
}

// wantsWitness is for an arm that does not say.
func (a *plannedArm) wantsWitness() bool {
	w := a.witness()
	switch {
	case a.isBuiltIn():
		return false
	case a.HostFree == records.HostFreeRequired:
		return true
	case a.Command == nil || w == nil:
		return false
	}
	if a.Device == "" && a.Preset == "" {
		return a.Replays != "" && w.Absent() == nil
	}
	return w.Kind() == "cuda" || w.Absent() == nil || a.isSimulated() // only CUDA's absence is worth a word
}

func (p *Plan) chooseWitness(ctx context.Context, arm *plannedArm) error {
	if !*cmp.Or(arm.Witness, new(arm.wantsWitness())) {
		return nil
	}
	w := arm.witness()
	if w == nil && arm.isBuiltIn() {
		return nil // it counts its own
	}
	if err := p.checkWitness(ctx, arm, w); err != nil {
		arm.noWitness = err.Error()
	} else {
		arm.witnessed = true
	}
	return context.Cause(ctx)
}

// checkWitness says why w cannot watch the arm, if it cannot.
func (p *Plan) checkWitness(ctx context.Context, arm *plannedArm, w witness.Witness) error {
	switch {
	case w == nil:
		return fmt.Errorf("device %s has none: the engine can report its own counts by the protocol", arm.Device)
	case arm.Server != nil && arm.Server.URL != "":
		return errors.New("it cannot enter a server that is already up")
	case arm.Witness == nil && !arm.isSimulated() && w.Absent() != nil:
		return w.Absent()
	}
	if _, err := w.Variables("", p.engineOf(arm)); err != nil || p.env.DryRun {
		return err
	}
	return p.witness.build(ctx, w)
}

// engineOf describes the arm's engine as it will start.
func (p *Plan) engineOf(arm *plannedArm) witness.Engine {
	process := p.firstProcess(arm)
	program, _ := process.Executable() // a dry run may lack it
	variables := process.Variables()
	return witness.Engine{Program: program, Getenv: func(name string) string {
		for _, variable := range variables {
			if value, found := strings.CutPrefix(variable, name+"="); found {
				return value
			}
		}
		return ""
	}}
}

// witnessVariables returns those that make the arm's processes load its witness, and leave their logs in dir.
func (p *Plan) witnessVariables(arm *plannedArm, library, dir string) map[string]string {
	variables, _ := arm.witness().Variables(library, p.engineOf(arm)) // checkWitness has seen to that
	variables[witness.FolderVariable] = dir
	return variables
}
