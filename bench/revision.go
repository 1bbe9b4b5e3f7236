package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/footprint"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/revision"
	"github.com/capbench/capbench/records"
)

// findRevision moves an arm that has a revision into that commit's work tree, which need not be built yet.
func (p *Plan) findRevision(ctx context.Context, arm *plannedArm) error {
	switch {
	case arm.Revision == "":
		if arm.Build != nil && arm.Command != nil {
			p.env.Progress.Note(fmt.Sprintf("Arm %q has no revision, so build is not run for it: it runs what is there now", arm.Name))
		}
		return nil
	case arm.Command == nil:
		return problem.BadInput("arm %q has a revision, but starts no engine of yours: give it a command or a preset, or remove revision", arm.Name)
	}
	repo, inside, err := revision.Find(ctx, arm.Dir)
	if err != nil {
		return fmt.Errorf("arm %q: %w", arm.Name, err)
	}
	commit, err := repo.Resolve(ctx, arm.Revision)
	if err != nil {
		return fmt.Errorf("arm %q: %w", arm.Name, err)
	}
	if arm.tree, err = repo.Tree(commit, arm.Build); err != nil {
		return err
	}
	arm.Dir = filepath.Join(arm.tree.Dir, inside)
	return nil
}

// anchorModel keeps a model that is named from the working folder within reach of an arm in a work tree. Every arm
// gets the same name for it, so that they are still seen to run one model.
func (p *Plan) anchorModel(_ context.Context, arm *plannedArm) (err error) {
	_, missing := os.Stat(arm.Model)
	if missing == nil && slices.ContainsFunc(p.arms, func(other *plannedArm) bool { return other.Revision != "" }) {
		arm.Model, err = filepath.Abs(arm.Model)
	}
	return err
}

func (p *Plan) buildRevision(ctx context.Context, arm *plannedArm) error {
	if arm.Revision == "" || p.env.DryRun {
		return nil
	}
	p.secrets.AddArgs(arm.Build)
	if err := arm.tree.Build(ctx, &p.secrets, p.env.Progress.Note); err != nil {
		return fmt.Errorf("arm %q: %w", arm.Name, err)
	}
	process := p.firstProcess(arm)
	program, err := process.Executable()
	if err != nil {
		return fmt.Errorf("arm %q: %w", arm.Name, &revision.BuildError{Commit: arm.tree.Commit, Cause: err})
	}
	// An interpreter or a wrapper may find the engine by itself, from the folder that it starts in.
	inTree := func(word string) bool {
		_, err := os.Stat(filepath.Join(arm.Dir, word))
		return strings.HasPrefix(word, arm.tree.Dir) || err == nil && word != "" && !filepath.IsAbs(word)
	}
	findsItself := footprint.IsLauncher(program) && !slices.ContainsFunc(process.Args[1:], filepath.IsAbs)
	if !inTree(program) && !slices.ContainsFunc(process.Args[1:], inTree) && !findsItself {
		p.announce(arm, "arm %q runs %s, and its command names nothing in its work tree, so its revision may make no difference: "+
			"give the program's path from the top of the repository", arm.Name, program)
	}
	return nil
}

// toldName is the arm's name as its engine and its preset know it.
func (a *Arm) toldName() string { return cmp.Or(a.alias, a.Name) }

// AcrossRevisions returns a spec for each of the arms, in which that arm at the commit tried is set against itself at
// the commit good. Arms that differ only in their name and their own revision count as one.
func (s Spec) AcrossRevisions(good, tried string) ([]Spec, error) {
	if s.Arms == nil && s.Preset == "" {
		s.Arms = []Arm{{Name: "engine"}}
	}
	listed, err := s.listedArms()
	if err != nil {
		return nil, err
	}
	var specs []Spec
	for i, arm := range listed {
		if !arm.namesEngine() && s.Command == nil && s.Preset == "" {
			return nil, problem.BadInput("arm %q starts no engine of yours, so no commit can change it: give the file a command or a preset", arm.Name)
		}
		isTwin := func(later Arm) bool {
			hadRevision := arm.Revision != "" || later.Revision != ""
			later.Name, later.Revision = arm.Name, arm.Revision
			return hadRevision && reflect.DeepEqual(later, arm)
		}
		if !slices.ContainsFunc(listed[i+1:], isTwin) {
			specs = append(specs, s.pairOf(arm, good, tried))
		}
	}
	return specs, nil
}

func (s Spec) pairOf(arm Arm, good, tried string) Spec {
	before := arm
	before.Name, before.alias = arm.Name+" at GOOD", arm.Name
	before.Revision, arm.Revision = good, tried
	s.Arms, s.SelfCheck, s.Reference, s.Save = []Arm{before, arm}, "", "", "" // the good commit is the reference
	s.Waivers = slices.DeleteFunc(slices.Clone(s.Waivers), func(w records.Waiver) bool { return w.Arm != arm.Name })
	return s
}
