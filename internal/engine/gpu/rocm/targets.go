package rocm

import (
	"context"
	"os"
	"slices"

	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/problem"
)

// CheckTargets compiles capbench's kernels for each target, and checks them against the embedded record.
func CheckTargets(ctx context.Context, targets []string) ([]Report, error) {
	record, err := readRecord()
	if err != nil {
		return nil, err
	}
	builds, err := buildAll(ctx, targets)
	return checkAll(builds, record), err
}

// UpdateRecord compiles for all of [RecordedTargets], and rewrites the record at path unless a check fails.
func UpdateRecord(ctx context.Context, path string) ([]Report, error) {
	if _, err := os.Stat(path); err != nil { // a new file would be one that no binary embeds
		return nil, problem.BadInput("there is no record to rewrite (%w): run this at the root of capbench's source", err)
	}
	builds, err := buildAll(ctx, RecordedTargets())
	if err != nil {
		return nil, err
	}
	var record []entry
	for _, b := range builds {
		record = append(record, b.entries()...)
	}
	reports := checkAll(builds, record)
	if !AllOK(reports) {
		return reports, nil
	}
	return reports, writeRecord(path, record)
}

// AllOK reports whether every target passed.
func AllOK(reports []Report) bool {
	return !slices.ContainsFunc(reports, func(r Report) bool { return !r.OK })
}

// modulesOf deals the weight types out among the recorded targets, since all of them on each would take minutes. The
// contract on a card checks every type there.
func modulesOf(target string) []gpu.Module {
	modules, place := []gpu.Module{gpu.Core}, slices.Index(RecordedTargets(), target)
	for i, module := range gpu.Modules()[1:] {
		if i%len(RecordedTargets()) == place || module == gpu.Joint {
			modules = append(modules, module)
		}
	}
	return modules
}

// KernelsOf lists the kernels that are checked for a target.
func KernelsOf(target string) (kernels []gpu.Kernel) {
	for _, module := range modulesOf(target) {
		kernels = append(kernels, module.Kernels(gpu.Portable)...)
	}
	return kernels
}

func buildAll(ctx context.Context, targets []string) (builds []*build, err error) {
	installed, err := Find()
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		compiler, err := installed.Compiler(target)
		if err != nil {
			return nil, err
		}
		var sources []string
		for _, module := range modulesOf(target) {
			sources = append(sources, module.Source())
		}
		b, err := compiler.build(sources...)
		if err != nil {
			return nil, err
		}
		builds = append(builds, b)
	}
	return builds, nil
}

func checkAll(builds []*build, record []entry) (reports []Report) {
	for _, b := range builds {
		reports = append(reports, b.check(KernelsOf(b.target), record))
	}
	return reports
}
