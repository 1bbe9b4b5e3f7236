package bench

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/capbench/capbench/internal/footprint"
	"github.com/capbench/capbench/internal/revision"
	"github.com/capbench/capbench/records"
)

// sources are the files of an arm's engine, as they were when it was planned.
type sources struct {
	code    footprint.Files
	times   map[string]time.Time // of code, when it was last read
	changed string               // the first of code that was then no longer the same
	inputs  []string             // other files that its arguments name
}

// describeSources says which code an arm runs, as far as that shows before it has run.
func (p *Plan) describeSources(ctx context.Context, arm *plannedArm, described *records.Arm) {
	engine := footprint.Of(p.firstProcess(arm))
	described.Digest = p.digestOf(ctx, engine.Program)
	arm.sources.code = footprint.Files{}
	if described.Digest != "" {
		arm.sources.code[footprint.Name(engine.Program)] = described.Digest
	}
	defer func() { arm.sources.times = modified(arm.sources.code) }()
	if arm.isBuiltIn() {
		return
	}
	arm.sources.inputs = engine.Inputs
	described.ScriptDigest = p.digestOf(ctx, engine.Script)
	if !p.env.DryRun {
		files := engine.Code(ctx)
		maps.Copy(arm.sources.code, files)
		delete(files, footprint.Name(engine.Script))
		described.Files = p.hidingPaths(files)
	}
	folders := engine.Folders()
	if arm.Revision != "" {
		folders = nil
	}
	if arm.Dir != "" {
		folders = append(folders, arm.Dir)
	}
	for _, folder := range folders {
		if described.Git == nil {
			described.Git = revision.State(ctx, folder)
		}
	}
}

// outsideModelDigest returns "" for a model that is not on this machine, or that a server which is already up has.
func (p *Plan) outsideModelDigest(ctx context.Context, arm *plannedArm) string {
	if arm.Command == nil || p.env.DryRun {
		return ""
	}
	path := footprint.Model(arm.Model, arm.Dir)
	sum := make(chan string, 1)
	go func() { sum <- p.digestOf(ctx, path) }()
	select {
	case digest := <-sum:
		return digest
	case <-time.After(3 * time.Second):
		p.env.Progress.Note("reading " + p.secrets.Hide(arm.Model) + " for its digest, which is then remembered")
		return <-sum
	}
}

func (p *Plan) digestOf(ctx context.Context, path string) string {
	sum, _ := p.once("file "+path, func() (string, error) { return footprint.Digest(ctx, path), nil })
	return sum
}

func (p *Plan) hidingPaths(files footprint.Files) map[string]string {
	maps.DeleteFunc(files, func(path, _ string) bool { return p.secrets.Hide(path) != path })
	if len(files) == 0 {
		return nil
	}
	return files
}

// watchSources watches an outside arm's legs until one has been sound. It adds to variables, and the function that it
// returns notes what the leg was seen to use.
func (r *run) watchSources(ctx context.Context, arm *plannedArm, leg *records.Leg, variables map[string]string) func() {
	leg.Changed = r.secrets.Hide(r.rebuilt(ctx, arm))
	wasSound := func(earlier records.Leg) bool { return earlier.Arm == arm.Name && earlier.Error == "" }
	if arm.Command == nil || slices.ContainsFunc(r.entry.Legs, wasSound) {
		return func() {}
	}
	inputs := footprint.Files{}
	inputs.Add(ctx, arm.sources.inputs...)
	times := modified(inputs)
	watch := footprint.StartWatch()
	variables[footprint.MarkVariable] = watch.Mark
	return func() {
		files := footprint.Files{}
		files.Add(ctx, watch.Stop()...)
		for path, after := range modified(inputs) {
			if after.Equal(times[path]) { // or else it is one of the engine's outputs
				files[path] = inputs[path]
			}
		}
		if r.Campaign.ModelOf(r.Campaign.Arms[arm.index]).Digest == "" { // the engine may just have downloaded it
			files.Add(ctx, footprint.Model(arm.Model, arm.Dir))
		}
		known := r.Campaign.Arms[arm.index]
		maps.DeleteFunc(files, func(path, sum string) bool {
			return known.Files[path] == sum || slices.Contains([]string{known.Digest, known.ScriptDigest, r.Campaign.ModelOf(known).Digest}, sum)
		})
		leg.Files = r.hidingPaths(files)
	}
}

// rebuilt returns a file of the arm's that is no longer what was recorded, or "". It reads them only if one has been touched.
func (r *run) rebuilt(ctx context.Context, arm *plannedArm) string {
	if times := modified(arm.sources.code); !maps.EqualFunc(times, arm.sources.times, time.Time.Equal) {
		arm.sources.times, arm.sources.changed = times, arm.sources.code.Changed(ctx)
	}
	return arm.sources.changed
}

func modified(files footprint.Files) map[string]time.Time {
	times := map[string]time.Time{}
	for path := range files {
		if info, err := os.Stat(path); err == nil {
			times[path] = info.ModTime()
		}
	}
	return times
}
