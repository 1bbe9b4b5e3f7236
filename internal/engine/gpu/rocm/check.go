package rocm

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/engine/gpu"
)

const rewrite = `rewrite the record with "go run ./cmd/capbench contract --update-record"`

// A build is the kernels as one compiler made them for one target.
type build struct {
	target, compiler string
	kernels          map[string]figures
}

// build compiles sources, and reads what their kernels take.
func (c *Compiler) build(sources ...string) (*build, error) {
	var clang string
	kernels := map[string]figures{}
	for _, source := range sources {
		codeObject, err := c.Cached(source)
		if err != nil {
			return nil, err
		}
		var described map[string]figures
		if clang, described, err = describe(codeObject); err != nil {
			return nil, err
		}
		maps.Copy(kernels, described)
	}
	library, err := filepath.EvalSymlinks(c.installed.hiprtc)
	_, release, _ := strings.Cut(filepath.Base(library), ".so.")
	release, _, _ = strings.Cut(release, "-")
	return &build{c.target, "hiprtc " + release + ", " + clang, kernels}, err
}

// entries returns the build's lines of the record.
func (b *build) entries() (record []entry) {
	for _, name := range slices.Sorted(maps.Keys(b.kernels)) {
		record = append(record, entry{b.target, name, b.kernels[name], b.compiler})
	}
	return record
}

// How a build stands to the record.
const (
	RecordMatches = "matches"
	RecordStale   = "stale"
	RecordNone    = "none" // the target is not one of [RecordedTargets], so that check was not made
)

// A Report is the verdict on a build.
type Report struct {
	Target   string    `json:"target"`
	Compiler string    `json:"compiler"`
	OK       bool      `json:"ok"`
	Record   string    `json:"record"`
	Kernels  []gpu.Fit `json:"kernels"`
	Failures []string  `json:"failures,omitempty"` // besides those of the kernels
}

// check holds the build against the way that kernels are launched, and against the record.
func (b *build) check(kernels []gpu.Kernel, record []entry) Report {
	report := Report{Target: b.target, Compiler: b.compiler, Record: RecordNone}
	unlisted := maps.Clone(b.kernels)
	for _, k := range kernels {
		f, found := b.kernels[k.Name]
		delete(unlisted, k.Name)
		if !found {
			report.Failures = append(report.Failures, k.Name+" is launched, but the source lacks it")
			continue
		}
		report.Kernels = append(report.Kernels, f.fit(k, Limits(b.target)))
	}
	for _, name := range slices.Sorted(maps.Keys(unlisted)) {
		report.Failures = append(report.Failures, name+" is compiled, but the table of kernels lacks it")
	}
	if slices.Contains(RecordedTargets(), b.target) {
		report.Record = RecordMatches
		if stale := b.staleness(record); len(stale) > 0 {
			report.Record, report.Failures = RecordStale, append(report.Failures, stale...)
		}
	}
	report.OK = len(report.Failures) == 0 && !slices.ContainsFunc(report.Kernels, gpu.Fit.Failed)
	return report
}

func (f figures) fit(k gpu.Kernel, limits gpu.Limits) gpu.Fit {
	fit := k.Fit(f.Resources, limits)
	if f.Spilled > 0 {
		fit.Fail("it spills %d registers", f.Spilled)
	}
	if f.ArgBytes != k.ArgBytes {
		fit.Fail("it takes %d bytes of arguments, but is given %d", f.ArgBytes, k.ArgBytes)
	}
	return fit
}

// Limits are those of the smallest of the target's kind: some RDNA 3 and 4 chips have half as many registers again.
func Limits(target string) gpu.Limits {
	if slices.Contains([]string{"gfx900", "gfx902", "gfx904", "gfx906", "gfx908", "gfx909", "gfx90c"}, target) {
		return gpu.Limits{Registers: 64 << 10, Shared: 64 << 10}
	}
	return gpu.Limits{Registers: 128 << 10, Shared: 64 << 10}
}

// staleness lists the differences from the record, and then the remedy. Another compiler alone makes none.
func (b *build) staleness(record []entry) (stale []string) {
	remedy := "if that is intended, " + rewrite
	unrecorded := maps.Clone(b.kernels)
	for _, e := range record {
		if e.Target != b.target {
			continue
		}
		if e.Compiler != b.compiler {
			remedy = fmt.Sprintf("the record was made with %s: set ROCM_PATH to that, or %s", e.Compiler, rewrite)
		}
		delete(unrecorded, e.Kernel)
		if f, found := b.kernels[e.Kernel]; !found {
			stale = append(stale, e.Kernel+" is recorded, but the source lacks it")
		} else if f != e.figures {
			stale = append(stale, e.Kernel+" differs from the record: "+f.changes(e.figures))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unrecorded)) {
		stale = append(stale, name+" is not in the record")
	}
	if len(stale) == 0 {
		return nil
	}
	return append(stale, remedy)
}
